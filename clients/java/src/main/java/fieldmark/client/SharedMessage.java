package fieldmark.client;

import fieldmark.client.Messages.Entry;
import fieldmark.v1.Classifier.ClassifyRequest;
import fieldmark.v1.Classifier.ClassifyResponse;
import io.grpc.Channel;
import io.grpc.Context;
import io.grpc.Deadline;
import io.grpc.Status;
import io.grpc.StatusException;
import io.grpc.stub.StreamObserver;
import java.util.Collections;
import java.util.List;

/** One unary request, which gives each of its calls an outcome. */
final class SharedMessage implements StreamObserver<ClassifyResponse> {
  final List<SharedCall> calls;
  int callers; // Those that have not left. Guarded by its batcher's lock.
  private final ClassifyRequest options;
  private final List<Entry> entries;
  // Not a caller's context, whose cancellation would reach the others.
  private final Context.CancellableContext context = Context.ROOT.withCancellation();
  private ClassifyResponse response = ClassifyResponse.getDefaultInstance();

  SharedMessage(ClassifyRequest options, List<SharedCall> calls) {
    this.options = options;
    this.calls = calls;
    entries = calls.stream().map(call -> call.entry).toList();
    callers = calls.size();
  }

  void send(Channel channel) {
    try {
      var stub = Channels.stub(channel).withDeadline(lastDeadline());
      context.run(() -> stub.classify(Messages.request(options, entries), this));
    } catch (RuntimeException error) { // An interceptor's, which must not strand the callers.
      onError(error);
    }
  }

  void cancel() {
    context.cancel(null);
  }

  @Override
  public void onNext(ClassifyResponse received) {
    response = received; // An error may yet follow it.
  }

  @Override
  public void onCompleted() {
    try {
      var results = Messages.results(entries, response);
      for (int i = 0; i < calls.size(); i++) {
        calls.get(i).outcome.complete(results.get(i));
      }
    } catch (StatusException error) {
      onError(error);
    }
  }

  @Override
  public void onError(Throwable error) {
    calls.forEach(call -> call.fail(Status.fromThrowable(error)));
  }

  /** Null if any call has none. Each caller keeps to its own. */
  private Deadline lastDeadline() {
    var deadlines = calls.stream().map(call -> call.deadline).toList();
    return deadlines.contains(null) ? null : Collections.max(deadlines);
  }
}
