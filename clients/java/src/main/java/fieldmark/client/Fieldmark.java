package fieldmark.client;

import fieldmark.v1.Classifier.Account;
import fieldmark.v1.Classifier.Result;
import io.grpc.Channel;
import io.grpc.Grpc;
import io.grpc.ManagedChannel;
import io.grpc.StatusException;
import io.grpc.stub.MetadataUtils;
import java.io.IOException;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Streams accounts through a Fieldmark server. */
public final class Fieldmark {
  private Fieldmark() {}

  /** A channel to HOST:PORT, which threads may share. Shut it down when done. */
  public static ManagedChannel connect(String address, Credentials credentials)
      throws IOException, StatusException {
    return Grpc.newChannelBuilder(address, credentials.transport())
        .intercept(MetadataUtils.newAttachHeadersInterceptor(credentials.headers(address)))
        .defaultLoadBalancingPolicy("round_robin")
        .keepAliveTime(30, TimeUnit.SECONDS) // Detects a dead connection that was never closed.
        .build();
  }

  /** Classifies with these models, and otherwise the default options. No models means all. */
  public static void classify(
      Channel channel, Iterable<Account> accounts, Consumer<Result> onResult, String... models)
      throws InterruptedException, StatusException {
    classify(channel, accounts, onResult, new Options().models(models));
  }

  /**
   * Gives {@code onResult} one result per account, in order, on this thread. The accounts are read
   * on another. If the stream is lost, what it left unanswered is sent again on a new one.
   */
  public static void classify(
      Channel channel, Iterable<Account> accounts, Consumer<Result> onResult, Options options)
      throws InterruptedException, StatusException {
    new Call(channel, accounts, onResult, options).run();
  }
}
