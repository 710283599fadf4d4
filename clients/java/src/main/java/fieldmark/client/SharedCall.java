package fieldmark.client;

import fieldmark.client.Messages.Entry;
import fieldmark.v1.Classifier.Result;
import io.grpc.Deadline;
import io.grpc.Status;
import java.util.concurrent.CompletableFuture;

/** One {@code classifyOne}. */
final class SharedCall {
  final Entry entry;
  final Deadline deadline; // Null if there is none.
  final long started = System.nanoTime();
  final CompletableFuture<Result> outcome = new CompletableFuture<>();
  SharedMessage message; // Null until it is sent. Guarded by its batcher's lock.

  SharedCall(Entry entry, Deadline deadline) {
    this.entry = entry;
    this.deadline = deadline;
  }

  void fail(Status status) {
    outcome.completeExceptionally(status.asException());
  }
}
