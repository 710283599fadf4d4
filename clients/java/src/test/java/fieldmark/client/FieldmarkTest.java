package fieldmark.client;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import fieldmark.v1.Classifier.Account;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Status;
import io.grpc.StatusException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** What is particular to Java. tests/test_languages.py starts a server and runs these. */
@Timeout(50)
class FieldmarkTest {
  private static final Account EMPTY = Account.getDefaultInstance();

  // The caller's own channel serves as well as one from Fieldmark.connect.
  private final ManagedChannel channel =
      Grpc.newChannelBuilder(System.getenv("FIELDMARK_SERVER"), InsecureChannelCredentials.create())
          .build();
  private final CountDownLatch sourceInterrupted = new CountDownLatch(1);

  @AfterEach
  void close() {
    channel.shutdownNow();
  }

  /** One account, and then nothing until its thread is interrupted. */
  private Iterable<Account> quietFeed() {
    return Stream.iterate(EMPTY, this::awaitInterrupt)::iterator;
  }

  private Account awaitInterrupt(Account account) {
    assertThrows(InterruptedException.class, new CountDownLatch(1)::await);
    sourceInterrupted.countDown();
    return account;
  }

  @Test
  void anUnknownModelIsAnErrorAndTheSourceIsInterrupted() throws Exception {
    var refusal =
        assertThrows(
            StatusException.class,
            () -> Fieldmark.classify(channel, quietFeed(), result -> {}, "nope"));
    assertEquals(Status.Code.NOT_FOUND, refusal.getStatus().getCode());
    sourceInterrupted.await();
  }

  @Test
  void shuttingTheChannelDownEndsAQuietFeed() {
    assertThrows(
        StatusException.class,
        () -> Fieldmark.classify(channel, quietFeed(), result -> channel.shutdownNow()));
  }

  @Test
  void whatTheSourceThrowsComesAfterTheResultsBeforeIt() {
    var accounts =
        Stream.of("1", "2", "x")
            .map(id -> Account.newBuilder().setId(id).setFollowers(Integer.parseInt(id)).build());
    var ids = new ArrayList<String>();
    assertThrows(
        NumberFormatException.class,
        () -> Fieldmark.classify(channel, accounts::iterator, result -> ids.add(result.getId())));
    assertEquals(List.of("1", "2"), ids);
  }
}
