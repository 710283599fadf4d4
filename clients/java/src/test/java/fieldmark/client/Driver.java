package fieldmark.client;

import static java.lang.System.getenv;

import com.google.protobuf.InvalidProtocolBufferException;
import fieldmark.v1.Classifier.Account;
import fieldmark.v1.Classifier.ClassifyRequest;
import io.grpc.StatusException;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Base64;

/** Runs the client for tests/test_client_scenarios.py. tests/client_drivers.py has the protocol. */
public final class Driver {
  public static void main(String[] args) throws Exception {
    var request = ClassifyRequest.parseFrom(Base64.getDecoder().decode(getenv("REQUEST")));
    var options =
        new Options()
            .models(request.getModelsList().toArray(String[]::new))
            .modelVersions(request.getModelVersionsMap())
            .omitBranches(request.getOmitBranches())
            .retryFor(Duration.ofMillis(Long.parseLong(getenv("RETRY_MS"))));
    var accounts = new BufferedReader(new InputStreamReader(System.in)).lines().map(Driver::decode);
    try {
      Fieldmark.classify(
          Fieldmark.connect(getenv("ADDRESS"), credentials()),
          accounts::iterator,
          result -> System.out.println(Base64.getEncoder().encodeToString(result.toByteArray())),
          options);
    } catch (StatusException error) {
      System.out.println("error " + error.getStatus().getCode().value());
      System.err.println(error);
    }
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

  private static Account decode(String line) {
    try {
      return Account.parseFrom(Base64.getDecoder().decode(line));
    } catch (InvalidProtocolBufferException error) {
      throw new IllegalArgumentException(error);
    }
  }
}
