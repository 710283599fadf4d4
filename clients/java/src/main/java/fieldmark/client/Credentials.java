package fieldmark.client;

import com.google.common.net.HostAndPort;
import com.google.common.net.InetAddresses;
import io.grpc.ChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusException;
import io.grpc.TlsChannelCredentials;
import java.io.IOException;
import java.nio.file.Path;

/** None by default. The files are PEM, and any of them turns TLS on. Each method gives this. */
public final class Credentials {
  private boolean tls;
  private boolean insecure;
  private Path ca;
  private Path cert;
  private Path key;
  private String token;

  /** Turns TLS on, with Java's usual authorities unless there is a {@link #ca}. */
  public Credentials tls() {
    tls = true;
    return this;
  }

  public Credentials ca(Path ca) {
    this.ca = ca;
    return tls();
  }

  /** The key must be PKCS #8, which starts "BEGIN PRIVATE KEY". */
  public Credentials certificate(Path cert, Path key) {
    this.cert = cert;
    this.key = key;
    return tls();
  }

  public Credentials token(String token) {
    this.token = token;
    return this;
  }

  /** Allows the token to go to another machine without TLS. */
  public Credentials insecure() {
    insecure = true;
    return this;
  }

  ChannelCredentials transport() throws IOException {
    if (!tls) {
      return InsecureChannelCredentials.create();
    }
    var builder = TlsChannelCredentials.newBuilder();
    if (ca != null) {
      builder.trustManager(ca.toFile());
    }
    if (cert != null) {
      builder.keyManager(cert.toFile(), key.toFile());
    }
    return builder.build();
  }

  Metadata headers(String address) throws StatusException {
    var headers = new Metadata();
    if (token == null) {
      return headers;
    }
    if (!token.strip().matches("[!-~]+")) {
      throw refused("a token must be ASCII with no spaces");
    }
    if (!tls && !insecure && !isLoopback(address)) {
      throw refused("the token would go to " + address + " in clear; use TLS, or allow insecure");
    }
    var name = Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);
    headers.put(name, "Bearer " + token.strip());
    return headers;
  }

  private static boolean isLoopback(String address) {
    try {
      String host = HostAndPort.fromString(address).getHost();
      return host.equals("localhost") || InetAddresses.forString(host).isLoopbackAddress();
    } catch (IllegalArgumentException notAnIpAddress) {
      return false;
    }
  }

  private static StatusException refused(String reason) {
    return Status.UNAUTHENTICATED.withDescription(reason).asException();
  }
}
