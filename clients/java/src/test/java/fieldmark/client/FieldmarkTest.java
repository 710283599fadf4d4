package fieldmark.client;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.util.JsonFormat;
import fieldmark.v1.Classifier.Account;
import fieldmark.v1.Classifier.ClassifyRequest;
import fieldmark.v1.Classifier.ClassifyResponse;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Status;
import io.grpc.StatusException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** tests/test_languages.py starts a server, and writes the accounts and Python's results. */
class FieldmarkTest {
  private final ManagedChannel channel =
      Grpc.newChannelBuilder(System.getenv("FIELDMARK_SERVER"), InsecureChannelCredentials.create())
          .build();

  @AfterEach
  void close() {
    channel.shutdownNow();
  }

  @Test
  void resultsAreThoseThatPythonGets() throws Exception {
    var request = ClassifyRequest.newBuilder();
    var expected = ClassifyResponse.newBuilder();
    var found = ClassifyResponse.newBuilder();
    JsonFormat.parser().merge(Files.readString(Path.of(System.getenv("TEST_REQUEST"))), request);
    JsonFormat.parser().merge(Files.readString(Path.of(System.getenv("TEST_RESPONSE"))), expected);
    Fieldmark.classify(channel, request.getAccountsList(), found::addResults);
    assertTrue(found.getResultsCount() > 0);
    assertEquals(expected.build(), found.build());
  }

  @Test
  void anUnknownModelIsAnError() {
    var accounts = List.of(Account.getDefaultInstance());
    var refusal =
        assertThrows(
            StatusException.class, () -> Fieldmark.classify(channel, accounts, result -> {}, "nope"));
    assertEquals(Status.Code.NOT_FOUND, refusal.getStatus().getCode());
  }
}
