package fieldmark.client;

import fieldmark.v1.Classifier.Account;
import fieldmark.v1.Classifier.Result;
import fieldmark.v1.ClassifierServiceGrpc;
import io.grpc.Channel;
import io.grpc.Grpc;
import io.grpc.ManagedChannel;
import io.grpc.StatusException;
import io.grpc.stub.MetadataUtils;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Streams accounts through a Fieldmark server. {@link Batcher} sends them one at a time. */
public final class Fieldmark {
  private static final Map<String, ?> RETRY_POLICY =
      Map.of(
          "maxAttempts", 5.0,
          "initialBackoff", "0.1s",
          "maxBackoff", "1s",
          "backoffMultiplier", 2.0,
          // A server that is closing its port cancels the calls that it has not yet seen.
          "retryableStatusCodes", List.of("UNAVAILABLE", "RESOURCE_EXHAUSTED", "CANCELLED"));
  private static final Map<String, ?> CLASSIFY =
      Map.of("service", ClassifierServiceGrpc.SERVICE_NAME, "method", "Classify");
  // The throttling keeps retries from adding to an overload.
  private static final Map<String, ?> RETRIES =
      Map.of(
          "methodConfig", List.of(Map.of("name", List.of(CLASSIFY), "retryPolicy", RETRY_POLICY)),
          "retryThrottling", Map.of("maxTokens", 100.0, "tokenRatio", 0.2));

  private Fieldmark() {}

  /** A channel to HOST:PORT, which threads may share. Shut it down when done. */
  public static ManagedChannel connect(String address, Credentials credentials)
      throws IOException, StatusException {
    return Grpc.newChannelBuilder(address, credentials.transport())
        .intercept(MetadataUtils.newAttachHeadersInterceptor(credentials.headers(address)))
        .defaultLoadBalancingPolicy("round_robin")
        .defaultServiceConfig(RETRIES)
        // gRPC retries only the calls that fit in these. Its defaults are 1 MiB and 16 MiB.
        .perRpcBufferLimit(2L * Messages.MAX_MESSAGE_BYTES)
        .retryBufferSize(Long.MAX_VALUE)
        .keepAliveTime(30, TimeUnit.SECONDS) // Detects a dead connection that was never closed.
        .build();
  }

  /** Classifies with these models, and otherwise the default options. No models means all. */
  public static void classify(
      Channel channel, Iterable<Account> accounts, Consumer<Result> onResult, String... models)
      throws InterruptedException, StatusException {
    classify(channel, accounts, onResult, new Options().models(models));
  }

  /**
   * Gives {@code onResult} one result per account, in order, on this thread. The accounts are read
   * on another. If the stream is lost, what it left unanswered is sent again on a new one.
   */
  public static void classify(
      Channel channel, Iterable<Account> accounts, Consumer<Result> onResult, Options options)
      throws InterruptedException, StatusException {
    new Call(channel, accounts, onResult, options).run();
  }
}
