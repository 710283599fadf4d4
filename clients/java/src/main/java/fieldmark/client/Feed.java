package fieldmark.client;

import static fieldmark.client.Messages.ACCOUNTS_PER_MESSAGE;

import com.google.common.base.Throwables;
import fieldmark.client.Messages.Entry;
import fieldmark.v1.Classifier.Account;
import java.util.ArrayList;
import java.util.List;

/** Reads accounts on a thread of its own, and holds up to one message of them. */
final class Feed {
  private static final int BYTES_PER_MESSAGE = 1 << 20; // A larger account is sent alone.

  private final Thread reader;
  private final Runnable onChange;
  private List<Entry> waiting = new ArrayList<>();
  private int waitingBytes;
  private boolean ended;
  private boolean closed;
  private Throwable failure;

  /** {@code onChange} is run when the first account starts to wait, and when the source ends. */
  Feed(Iterable<Account> source, Runnable onChange) {
    this.onChange = onChange;
    reader = new Thread(() -> read(source), "fieldmark-read");
    reader.setDaemon(true); // A source that blocks must not prevent exit.
    reader.start();
  }

  /** Whatever is waiting, so a slow source is not delayed and a fast one fills messages. */
  synchronized List<Entry> take() {
    var taken = waiting;
    waiting = new ArrayList<>();
    waitingBytes = 0;
    notifyAll();
    return taken;
  }

  synchronized boolean hasWaiting() {
    return !waiting.isEmpty();
  }

  synchronized boolean isFinished() {
    return ended && waiting.isEmpty();
  }

  /** Throws what the source threw, if it did. */
  synchronized void rethrow() {
    if (failure != null) {
      Throwables.throwIfUnchecked(failure);
      throw new RuntimeException(failure);
    }
  }

  synchronized void close() {
    closed = true;
    reader.interrupt();
  }

  private void read(Iterable<Account> source) {
    try {
      for (Account account : source) {
        add(Entry.of(account));
      }
      end(null);
    } catch (Throwable thrown) {
      end(thrown);
    }
  }

  private synchronized void add(Entry entry) throws InterruptedException {
    int size = entry.account().getSerializedSize();
    while (!closed && !fits(size)) {
      wait();
    }
    if (closed) { // The source may have caught the interrupt, and gone on.
      throw new InterruptedException();
    }
    waiting.add(entry);
    waitingBytes += size;
    if (waiting.size() == 1) {
      onChange.run();
    }
  }

  private boolean fits(int size) {
    return waiting.isEmpty()
        || waiting.size() < ACCOUNTS_PER_MESSAGE && waitingBytes + size <= BYTES_PER_MESSAGE;
  }

  private synchronized void end(Throwable thrown) {
    ended = true;
    failure = thrown;
    onChange.run();
  }
}
