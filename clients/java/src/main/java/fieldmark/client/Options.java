package fieldmark.client;

import fieldmark.v1.Classifier.ClassifyRequest;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/** The options of a call. Each method gives a changed copy. */
public final class Options {
  final ClassifyRequest request; // All but its accounts.
  final Duration retryFor;

  /** Every model, with its branches, and a minute of retries. */
  public Options() {
    this(ClassifyRequest.newBuilder(), Duration.ofMinutes(1));
  }

  private Options(ClassifyRequest.Builder request, Duration retryFor) {
    this.request = request.build();
    this.retryFor = retryFor;
  }

  public Options models(String... names) {
    return new Options(request.toBuilder().clearModels().addAllModels(List.of(names)), retryFor);
  }

  /** By name. A server that has another version refuses the call. */
  public Options modelVersions(Map<String, String> versions) {
    return new Options(
        request.toBuilder().clearModelVersions().putAllModelVersions(versions), retryFor);
  }

  public Options omitBranches(boolean omit) {
    return new Options(request.toBuilder().setOmitBranches(omit), retryFor);
  }

  public Options explain(boolean explain) {
    return new Options(request.toBuilder().setExplain(explain), retryFor);
  }

  /** The longest outage for a stream to wait out. */
  public Options retryFor(Duration limit) {
    return new Options(request.toBuilder(), limit);
  }
}
