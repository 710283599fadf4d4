package fieldmark.client;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import fieldmark.v1.Classifier.ClassifyRequest;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.function.Consumer;

/** Decides which calls share a message, and when it leaves. Threads may share it. */
final class CallQueue {
  // A message is answered when its slowest account is, so only accounts of like cost share one.
  private static final int MAX_PROFILE_BYTES = 1 << 11;
  private static final int MAX_TIMELINE_BYTES = 1 << 16;
  private static final int TIMELINES_PER_MESSAGE = 16;
  // A message has a large fixed cost at the server. So while this many messages or calls are in
  // flight, new calls wait for those callers to get their results and call again, and all leave
  // together.
  private static final int MANY_MESSAGES = 2;
  private static final int MANY_CALLS = 8;
  private static final long MAX_WAIT_NANOS = MILLISECONDS.toNanos(50); // Then they leave anyway.

  /** {@code alone} is set for a call that shares with none. */
  private record Key(ClassifyRequest options, int accountsPerMessage, SharedCall alone) {
    static Key of(SharedCall call, ClassifyRequest options) {
      var account = call.entry.account();
      int size = account.getSerializedSize();
      // A picture's size does not show its cost.
      if (!account.getAvatar().isEmpty() || size > MAX_TIMELINE_BYTES) {
        return new Key(options, 1, call);
      }
      int most = size > MAX_PROFILE_BYTES ? TIMELINES_PER_MESSAGE : Messages.ACCOUNTS_PER_MESSAGE;
      return new Key(options, most, null);
    }
  }

  /** Calls that may share a message. Those of other groups never wait for them. */
  static final class Group {
    private final Key key;
    private final Set<SharedCall> waiting = new LinkedHashSet<>();
    private int messages; // In flight, which a message is until its last caller has left.
    private int calls; // In those messages.
    private boolean hasTimer;

    private Group(Key key) {
      this.key = key;
    }
  }

  private final Consumer<SharedMessage> send;
  private final Map<Key, Group> groups = new HashMap<>();
  private final ScheduledThreadPoolExecutor sender =
      new ScheduledThreadPoolExecutor(
          1, new ThreadFactoryBuilder().setNameFormat("fieldmark-send").setDaemon(true).build());

  /** {@code send} is run with no lock held. */
  CallQueue(Consumer<SharedMessage> send) {
    this.send = send;
    sender.setKeepAliveTime(1, SECONDS); // The thread ends when idle, so there is nothing to close.
    sender.allowCoreThreadTimeOut(true);
  }

  /** Sends the call now if it can leave. It must be ended with {@link #leave}. */
  Group add(SharedCall call, ClassifyRequest options) {
    Group group;
    List<SharedMessage> ready;
    synchronized (this) {
      group = groups.computeIfAbsent(Key.of(call, options), Group::new);
      group.waiting.add(call);
      ready = takeReady(group);
    }
    ready.forEach(send);
    return group;
  }

  /** Drops a call that is unsent, and cancels a message once all its callers have left. */
  void leave(SharedCall call, Group group) {
    synchronized (this) {
      if (call.message == null) {
        group.waiting.remove(call);
        dropIfIdle(group);
        return;
      }
      if (--call.message.callers > 0) {
        return;
      }
      group.messages--;
      group.calls -= call.message.calls.size();
      dropIfIdle(group);
      if (!group.waiting.isEmpty()) { // On another thread, so that this one can still join them.
        sender.execute(() -> takeReady(group).forEach(send));
      }
    }
    call.message.cancel();
  }

  private void dropIfIdle(Group group) {
    if (group.messages == 0 && group.waiting.isEmpty()) {
      groups.remove(group.key);
    }
  }

  /** The messages that may leave now. It sets a timer for the rest. */
  private synchronized List<SharedMessage> takeReady(Group group) {
    var ready = new ArrayList<SharedMessage>();
    while (!group.waiting.isEmpty() && group.messages < Messages.MAX_IN_FLIGHT) {
      boolean isQuiet = group.messages < MANY_MESSAGES && group.calls < MANY_CALLS;
      long wait = group.waiting.iterator().next().started + MAX_WAIT_NANOS - System.nanoTime();
      if (!isQuiet && group.waiting.size() < group.key.accountsPerMessage() && wait > 0) {
        wakeAfter(group, wait);
        break;
      }
      ready.add(take(group));
    }
    return ready;
  }

  private SharedMessage take(Group group) {
    var calls = group.waiting.stream().limit(group.key.accountsPerMessage()).toList();
    var message = new SharedMessage(group.key.options(), calls);
    for (var call : calls) {
      group.waiting.remove(call);
      call.message = message;
    }
    group.messages++;
    group.calls += calls.size();
    return message;
  }

  private void wakeAfter(Group group, long nanos) {
    if (!group.hasTimer) {
      group.hasTimer = true;
      sender.schedule(() -> takeAfterTimer(group).forEach(send), nanos, NANOSECONDS);
    }
  }

  private synchronized List<SharedMessage> takeAfterTimer(Group group) {
    group.hasTimer = false;
    return takeReady(group);
  }
}
