package fieldmark.client;

import static fieldmark.client.Messages.MAX_IN_FLIGHT;

import fieldmark.client.Messages.Entry;
import fieldmark.v1.Classifier.Account;
import fieldmark.v1.Classifier.ClassifyRequest;
import fieldmark.v1.Classifier.ClassifyResponse;
import fieldmark.v1.Classifier.Result;
import io.grpc.Channel;
import io.grpc.Context;
import io.grpc.ManagedChannel;
import io.grpc.Status;
import io.grpc.Status.Code;
import io.grpc.StatusException;
import io.grpc.stub.ClientCallStreamObserver;
import io.grpc.stub.StreamObserver;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** One {@code classify}, over as many streams as it takes. It runs on the caller's thread. */
final class Call {
  // A proxy that loses its server resets the stream, which gRPC reports as any of these.
  private static final Set<Code> RETRYABLE =
      Set.of(Code.UNAVAILABLE, Code.INTERNAL, Code.CANCELLED, Code.UNKNOWN);

  private final Channel channel;
  private final Consumer<Result> onResult;
  private final ClassifyRequest options;
  private final Backoff backoff;
  private final Feed feed;
  private final Queue<List<Entry>> unanswered = new ArrayDeque<>();
  private final Semaphore changes = new Semaphore(0); // Released by the feed and by the stream.

  Call(Channel channel, Iterable<Account> accounts, Consumer<Result> onResult, Options options) {
    this.channel = channel;
    this.onResult = onResult;
    this.options = options.request;
    backoff = new Backoff(options.retryFor);
    feed = new Feed(accounts, changes::release);
  }

  void run() throws InterruptedException, StatusException {
    try {
      do {
        Status end = runStream();
        if (!RETRYABLE.contains(end.getCode()) || isAbandoned()) {
          throw end.asException();
        }
        if (unanswered.isEmpty()) { // Waiting for an account is not an outage.
          while (!feed.hasWaiting() && !feed.isFinished()) {
            awaitChange();
          }
        } else if (!backoff.sleep()) {
          throw end.asException();
        } else {
          Channels.reconnectNow(channel);
        }
      } while (!unanswered.isEmpty() || !feed.isFinished());
      feed.rethrow();
    } finally {
      feed.close();
    }
  }

  /** Sends and receives until the stream ends, and returns why it did. */
  private Status runStream() throws InterruptedException {
    var replies = new Replies();
    var stub = Channels.stub(channel);
    var requests = (ClientCallStreamObserver<ClassifyRequest>) stub.classifyStream(replies);
    try {
      unanswered.forEach(batch -> requests.onNext(Messages.request(options, batch)));
      boolean sending = true;
      while (true) {
        while (unanswered.size() < MAX_IN_FLIGHT && feed.hasWaiting()) {
          var batch = feed.take();
          unanswered.add(batch);
          requests.onNext(Messages.request(options, batch));
        }
        if (sending && feed.isFinished()) {
          requests.onCompleted();
          sending = false;
        }
        Reply reply = replies.queue.poll();
        if (reply != null) {
          Status status = reply.end() != null ? reply.end() : deliver(reply.response());
          if (!status.isOk()) {
            return status;
          }
        } else if (!awaitChange() && Channels.isConnecting(channel)) {
          return Channels.CONNECT_TIMED_OUT;
        }
      }
    } finally {
      requests.cancel("done", null);
    }
  }

  /** Gives the caller the results of the oldest unanswered batch, or returns why it cannot. */
  private Status deliver(ClassifyResponse response) {
    List<Result> results;
    try {
      results = Messages.results(unanswered.isEmpty() ? List.of() : unanswered.peek(), response);
    } catch (StatusException error) {
      return error.getStatus();
    }
    unanswered.remove();
    backoff.reset();
    results.forEach(onResult);
    return Status.OK;
  }

  /** False if nothing changed in the time that connecting may take. */
  private boolean awaitChange() throws InterruptedException {
    boolean changed = changes.tryAcquire(Channels.CONNECT_TIMEOUT_SECONDS, TimeUnit.SECONDS);
    changes.drainPermits();
    return changed;
  }

  private boolean isAbandoned() {
    return Context.current().isCancelled()
        || channel instanceof ManagedChannel managed && managed.isShutdown();
  }

  /** A response, or the end of the stream. */
  private record Reply(ClassifyResponse response, Status end) {}

  private final class Replies implements StreamObserver<ClassifyResponse> {
    final Queue<Reply> queue = new ConcurrentLinkedQueue<>();

    @Override
    public void onNext(ClassifyResponse response) {
      add(new Reply(response, null));
    }

    @Override
    public void onError(Throwable error) {
      add(new Reply(null, Status.fromThrowable(error)));
    }

    @Override
    public void onCompleted() {
      add(new Reply(null, Status.UNAVAILABLE.withDescription("the server ended the stream early")));
    }

    private void add(Reply reply) {
      queue.add(reply);
      changes.release();
    }
  }
}
