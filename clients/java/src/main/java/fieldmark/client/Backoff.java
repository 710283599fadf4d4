package fieldmark.client;

import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;

/** Exponential backoff with jitter, within a time limit for each outage. */
final class Backoff {
  // A server that has never answered is more likely a wrong address.
  private static final Duration FIRST_CONTACT = Duration.ofSeconds(2);
  private static final long MIN_DELAY_MS = 50;
  static final long MAX_DELAY_MS = 2000;

  private final Duration retryFor;
  private Duration limit;
  private long delayMs = MIN_DELAY_MS;
  private Long outageStart;

  Backoff(Duration retryFor) {
    this.retryFor = retryFor;
    limit = Collections.min(List.of(retryFor, FIRST_CONTACT));
  }

  /** Records an answer, which ends any outage. */
  void reset() {
    limit = retryFor;
    delayMs = MIN_DELAY_MS;
    outageStart = null;
  }

  /** Sleeps until the next attempt. False if there is to be none. */
  boolean sleep() throws InterruptedException {
    if (outageStart == null) {
      outageStart = System.nanoTime();
    }
    if (Duration.ofNanos(System.nanoTime() - outageStart).compareTo(limit) >= 0) {
      return false;
    }
    Thread.sleep(ThreadLocalRandom.current().nextLong(delayMs / 2, delayMs));
    delayMs = Math.min(2 * delayMs, MAX_DELAY_MS);
    return true;
  }
}
