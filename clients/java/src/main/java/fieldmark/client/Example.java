package fieldmark.client;

import fieldmark.v1.Classifier.Account;
import java.util.List;

/** Streams three invented accounts through a server: mvn -q compile exec:java [-Dexec.args=HOST:PORT] */
public final class Example {
  public static void main(String[] args) throws Exception {
    String address = args.length > 0 ? args[0] : "127.0.0.1:50051";
    var channel = Fieldmark.connect(address, new Credentials());
    var accounts =
        List.of(
            Account.newBuilder()
                .setId("1")
                .setName("Oak Street Bakery")
                .setDescription("Order our cakes online")
                .build(),
            Account.newBuilder().setId("2").setName("Maria Quill").build(),
            Account.newBuilder().setId("3").build());
    try {
      Fieldmark.classify(
          channel,
          accounts,
          result -> {
            var role = result.getPredictionsOrThrow("role");
            var answer = role.getLabel().isEmpty() ? "no label: " + role.getReason() : role.getLabel();
            System.out.println(result.getId() + " " + answer);
          });
    } finally {
      channel.shutdownNow();
    }
  }
}
