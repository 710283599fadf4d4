package fieldmark.client;

import fieldmark.v1.Classifier.Account;
import fieldmark.v1.Classifier.ClassifyRequest;
import fieldmark.v1.Classifier.ClassifyResponse;
import fieldmark.v1.Classifier.Result;
import fieldmark.v1.ClassifierServiceGrpc;
import io.grpc.Channel;
import io.grpc.Status;
import io.grpc.StatusException;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;

/** Streams accounts through a Fieldmark server. */
public final class Fieldmark {
  // A message costs the server more than a profile does, so each carries many.
  private static final int ACCOUNTS_PER_MESSAGE = 64;
  private static final int BYTES_PER_MESSAGE = 1 << 20;
  // The server reads two requests ahead at least, so with two in flight a write cannot deadlock.
  private static final int IN_FLIGHT = 2;

  private Fieldmark() {}

  /** Gives {@code onResult} one result per account, in order. No models means all of them. */
  public static void classify(
      Channel channel, Iterable<Account> accounts, Consumer<Result> onResult, String... models)
      throws InterruptedException, StatusException {
    var call = ClassifierServiceGrpc.newBlockingV2Stub(channel).classifyStream();
    try {
      Iterator<Account> source = accounts.iterator();
      int unanswered = 0;
      while (source.hasNext() || unanswered > 0) {
        if (source.hasNext() && unanswered < IN_FLIGHT) {
          call.write(nextRequest(source, models));
          unanswered++;
        } else {
          resultsOf(call.read()).forEach(onResult);
          unanswered--;
        }
      }
      call.halfClose();
      call.read();
    } finally {
      call.cancel("done", null);
    }
  }

  private static ClassifyRequest nextRequest(Iterator<Account> source, String... models) {
    var request = ClassifyRequest.newBuilder().addAllModels(List.of(models));
    int size = 0;
    while (source.hasNext()
        && request.getAccountsCount() < ACCOUNTS_PER_MESSAGE
        && size < BYTES_PER_MESSAGE) {
      Account account = source.next();
      request.addAccounts(account);
      size += account.getSerializedSize();
    }
    return request.build();
  }

  private static List<Result> resultsOf(ClassifyResponse response) throws StatusException {
    if (response == null) {
      throw Status.UNAVAILABLE.withDescription("the server ended the stream early").asException();
    }
    if (response.hasError()) {
      var error = response.getError();
      throw Status.fromCodeValue(error.getCode()).withDescription(error.getMessage()).asException();
    }
    return response.getResultsList();
  }
}
