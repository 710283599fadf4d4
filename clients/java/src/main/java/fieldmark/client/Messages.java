package fieldmark.client;

import fieldmark.v1.Classifier;
import fieldmark.v1.Classifier.Account;
import fieldmark.v1.Classifier.ClassifyRequest;
import fieldmark.v1.Classifier.ClassifyResponse;
import fieldmark.v1.Classifier.Result;
import io.grpc.Status;
import io.grpc.StatusException;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;

/** Puts accounts into requests, and matches a response's results to them. */
final class Messages {
  static final int ACCOUNTS_PER_MESSAGE = 128;
  static final int MAX_IN_FLIGHT = 8; // Messages that are sent and unanswered.
  static final int MAX_MESSAGE_BYTES = 32 << 20;
  // Leaves room for the rest of the request.
  private static final int MAX_ACCOUNT_BYTES = MAX_MESSAGE_BYTES - (1 << 16);

  private Messages() {}

  /** One that cannot be sent goes empty, so that there is a result for its refusal to replace. */
  record Entry(Account account, Result refusal) {
    static Entry of(Account account) {
      int size = account.getSerializedSize();
      if (size <= MAX_ACCOUNT_BYTES) {
        return new Entry(account, null);
      }
      var error =
          Classifier.Error.newBuilder()
              .setCode(Status.Code.INVALID_ARGUMENT.value())
              .setMessage(size + " bytes; the most is " + MAX_ACCOUNT_BYTES);
      var refusal = Result.newBuilder().setId(account.getId()).setError(error).build();
      return new Entry(Account.getDefaultInstance(), refusal);
    }
  }

  static ClassifyRequest request(ClassifyRequest options, List<Entry> entries) {
    return options.toBuilder().addAllAccounts(entries.stream().map(Entry::account).toList()).build();
  }

  /** One result for each entry of a request, from its response. */
  static List<Result> results(List<Entry> entries, ClassifyResponse response)
      throws StatusException {
    var error = response.getError();
    if (error.getCode() != Status.Code.OK.value()) {
      throw Status.fromCodeValue(error.getCode()).withDescription(error.getMessage()).asException();
    }
    if (entries.isEmpty() || entries.size() != response.getResultsCount()) {
      throw Status.DATA_LOSS
          .withDescription("the server sent the wrong number of results")
          .asException();
    }
    return IntStream.range(0, entries.size())
        .mapToObj(i -> Objects.requireNonNullElse(entries.get(i).refusal(), response.getResults(i)))
        .toList();
  }
}
