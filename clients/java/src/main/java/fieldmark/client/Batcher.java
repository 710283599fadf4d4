package fieldmark.client;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import fieldmark.client.Messages.Entry;
import fieldmark.v1.Classifier.Account;
import fieldmark.v1.Classifier.Result;
import io.grpc.Channel;
import io.grpc.Context;
import io.grpc.Contexts;
import io.grpc.Deadline;
import io.grpc.Status;
import io.grpc.StatusException;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;

/**
 * Classifies one account per call. Calls that threads make on it at the same time share messages,
 * which costs the server far less. Shutting its channel down ends them.
 */
public final class Batcher {
  private final Channel channel;
  private final CallQueue queue = new CallQueue(this::send);
  private volatile Deadline nextReconnect = Deadline.after(0, SECONDS);

  public Batcher(Channel channel) {
    this.channel = channel;
  }

  /** Classifies with these models, and otherwise the default options. No models means all. */
  public Result classifyOne(Account account, String... models)
      throws InterruptedException, StatusException {
    return classifyOne(account, new Options().models(models));
  }

  /**
   * Waits for the account's result. An interrupt ends this call alone, as does the deadline or
   * cancellation of the current gRPC context. That context's values are not sent.
   */
  public Result classifyOne(Account account, Options options)
      throws InterruptedException, StatusException {
    return run(new SharedCall(Entry.of(account), Context.current().getDeadline()), options);
  }

  /** Also fails with DEADLINE_EXCEEDED once the timeout has passed. */
  public Result classifyOne(Account account, Options options, Duration timeout)
      throws InterruptedException, StatusException {
    var own = Deadline.after(NANOSECONDS.convert(timeout), NANOSECONDS);
    var inherited = Context.current().getDeadline();
    var deadline = inherited == null ? own : own.minimum(inherited);
    return run(new SharedCall(Entry.of(account), deadline), options);
  }

  private Result run(SharedCall call, Options options) throws InterruptedException, StatusException {
    var context = Context.current();
    if (context.isCancelled()) {
      throw Contexts.statusFromCancelled(context).asException();
    }
    Context.CancellationListener onCancel = ended -> call.fail(Contexts.statusFromCancelled(ended));
    context.addListener(onCancel, Runnable::run);
    var group = queue.add(call, options.request);
    try {
      return await(call);
    } finally {
      queue.leave(call, group);
      context.removeListener(onCancel);
    }
  }

  private Result await(SharedCall call) throws InterruptedException, StatusException {
    while (true) {
      var check = Deadline.after(Channels.CONNECT_TIMEOUT_SECONDS, SECONDS);
      var until = call.deadline == null ? check : check.minimum(call.deadline);
      try {
        return call.outcome.get(until.timeRemaining(NANOSECONDS), NANOSECONDS);
      } catch (ExecutionException failure) {
        throw Status.fromThrowable(failure).asException(); // With this caller's own stack trace.
      } catch (TimeoutException timeout) {
        if (until == call.deadline) {
          throw Status.DEADLINE_EXCEEDED.withDescription("the call timed out").asException();
        }
        if (Channels.isConnecting(channel)) {
          throw Channels.CONNECT_TIMED_OUT.asException();
        }
      }
    }
  }

  private void send(SharedMessage message) {
    if (nextReconnect.isExpired() && Channels.isFailing(channel)) {
      nextReconnect = Deadline.after(Backoff.MAX_DELAY_MS, MILLISECONDS);
      Channels.reconnectNow(channel);
    }
    message.send(channel);
  }
}
