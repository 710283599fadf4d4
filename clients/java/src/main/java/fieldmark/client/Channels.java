package fieldmark.client;

import fieldmark.v1.ClassifierServiceGrpc;
import fieldmark.v1.ClassifierServiceGrpc.ClassifierServiceStub;
import io.grpc.Channel;
import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import io.grpc.Status;

/** The limits that a channel lacks, or that its builder cannot set. */
final class Channels {
  // gRPC itself waits without limit for a frozen server that accepted the connection.
  static final int CONNECT_TIMEOUT_SECONDS = 20;
  static final Status CONNECT_TIMED_OUT = Status.UNAVAILABLE.withDescription("connecting timed out");

  private Channels() {}

  static ClassifierServiceStub stub(Channel channel) {
    return ClassifierServiceGrpc.newStub(channel)
        .withMaxInboundMessageSize(2 * Messages.MAX_MESSAGE_BYTES);
  }

  static boolean isConnecting(Channel channel) {
    return isIn(channel, ConnectivityState.CONNECTING);
  }

  static boolean isFailing(Channel channel) {
    return isIn(channel, ConnectivityState.TRANSIENT_FAILURE);
  }

  /** Skips the channel's own delay between attempts to connect, which grows to two minutes. */
  static void reconnectNow(Channel channel) {
    if (channel instanceof ManagedChannel managed) {
      managed.resetConnectBackoff();
    }
  }

  private static boolean isIn(Channel channel, ConnectivityState state) {
    return channel instanceof ManagedChannel managed && managed.getState(false) == state;
  }
}
