package fieldmark.client;

import static java.lang.System.getenv;

import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Parser;
import fieldmark.v1.Classifier;
import fieldmark.v1.Classifier.Account;
import fieldmark.v1.Classifier.ClassifyRequest;
import fieldmark.v1.Classifier.Result;
import io.grpc.Channel;
import io.grpc.Status;
import io.grpc.StatusException;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;

/** Runs the client for the tests and benchmarks. benchmarks/client_programs.py has the protocol. */
public final class Driver {
  public static void main(String[] args) throws Exception {
    try {
      var channel = Fieldmark.connect(getenv("ADDRESS"), credentials());
      switch (getenv("MODE")) {
        case "calls" -> runCalls(new Batcher(channel));
        case "load" -> runLoad(new Batcher(channel));
        default -> runStream(channel);
      }
    } catch (StatusException error) {
      System.out.println("error " + error.getStatus().getCode().value());
      System.err.println(error);
    }
  }

  private static void runStream(Channel channel) throws Exception {
    var options =
        optionsOf(decode(ClassifyRequest.parser(), getenv("REQUEST")))
            .retryFor(milliseconds(getenv("RETRY_MS")));
    Fieldmark.classify(channel, inputs(Account.parser()), Driver::write, options);
  }

  private static void runCalls(Batcher batcher) {
    var callers = new HashMap<String, Thread>();
    for (var request : inputs(ClassifyRequest.parser())) {
      if (request.getAccountsCount() == 0) {
        callers.get(request.getRequestId()).interrupt();
      } else {
        var caller = new Thread(() -> write(outcomeOf(batcher, request)));
        callers.put(request.getAccounts(0).getId(), caller);
        caller.start();
      }
    }
  }

  private static Result outcomeOf(Batcher batcher, ClassifyRequest request) {
    var account = request.getAccounts(0);
    try {
      return request.getRequestId().isEmpty()
          ? batcher.classifyOne(account, optionsOf(request))
          : batcher.classifyOne(account, optionsOf(request), milliseconds(request.getRequestId()));
    } catch (StatusException | InterruptedException error) {
      var status = error instanceof StatusException failed ? failed.getStatus() : Status.CANCELLED;
      var failure = Classifier.Error.newBuilder().setCode(status.getCode().value()).setMessage("failed");
      return Result.newBuilder().setId(account.getId()).setError(failure).build();
    }
  }

  private static void runLoad(Batcher batcher) throws Exception {
    int count = Integer.parseInt(getenv("CALLERS"));
    var threads = Executors.newFixedThreadPool(count);
    try {
      for (var request : inputs(ClassifyRequest.parser())) {
        var callers = new ArrayList<Callable<Void>>();
        while (callers.size() < count) {
          int first = callers.size();
          callers.add(() -> callInTurn(batcher, request.getAccountsList(), first, count));
        }
        for (var caller : threads.invokeAll(callers)) {
          caller.get();
        }
        System.out.println("done");
      }
    } finally {
      threads.shutdown();
    }
  }

  private static Void callInTurn(Batcher batcher, List<Account> accounts, int first, int step)
      throws Exception {
    for (int i = first; i < accounts.size(); i += step) {
      var result = batcher.classifyOne(accounts.get(i));
      if (!result.getId().equals(accounts.get(i).getId()) || result.hasError()) {
        throw new AssertionError(result);
      }
    }
    return null;
  }

  private static Options optionsOf(ClassifyRequest request) {
    return new Options()
        .models(request.getModelsList().toArray(String[]::new))
        .modelVersions(request.getModelVersionsMap())
        .omitBranches(request.getOmitBranches());
  }

  private static Credentials credentials() {
    var credentials = new Credentials().token(getenv("TOKEN"));
    if (getenv("CA") != null) {
      credentials.ca(Path.of(getenv("CA")));
    }
    if (getenv("CERT") != null) {
      credentials.certificate(Path.of(getenv("CERT")), Path.of(getenv("KEY")));
    }
    return getenv("INSECURE") != null ? credentials.insecure() : credentials;
  }

  private static Duration milliseconds(String text) {
    return Duration.ofMillis(Long.parseLong(text));
  }

  private static <M> Iterable<M> inputs(Parser<M> parser) {
    var lines = new BufferedReader(new InputStreamReader(System.in)).lines();
    return lines.map(line -> decode(parser, line))::iterator;
  }

  private static <M> M decode(Parser<M> parser, String line) {
    try {
      return parser.parseFrom(Base64.getDecoder().decode(line));
    } catch (InvalidProtocolBufferException error) {
      throw new IllegalArgumentException(error);
    }
  }

  private static void write(Result result) {
    System.out.println(Base64.getEncoder().encodeToString(result.toByteArray()));
  }
}
