package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
)

// A server that is closing its port cancels the calls that it has not yet seen. The throttling
// keeps retries from adding to an overload.
const serviceConfig = `{
	"loadBalancingConfig": [{"round_robin": {}}],
	"methodConfig": [{
		"name": [{"service": "fieldmark.v1.ClassifierService", "method": "Classify"}],
		"retryPolicy": {
			"maxAttempts": 5, "initialBackoff": "0.1s", "maxBackoff": "1s", "backoffMultiplier": 2,
			"retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED", "CANCELLED"]
		}
	}],
	"retryThrottling": {"maxTokens": 100, "tokenRatio": 0.2}
}`

var tokenPattern = regexp.MustCompile(`^[!-~]+$`)

// Credentials are none by default. The files are PEM, and any of them turns TLS on.
type Credentials struct {
	TLS                       bool
	CAFile, CertFile, KeyFile string
	Token                     string
	Insecure                  bool // Allows the token to go to another machine without TLS.
}

// Connect gives a connection to HOST:PORT, which goroutines may share. Close it when done.
func Connect(address string, c Credentials, more ...grpc.DialOption) (*grpc.ClientConn, error) {
	if (c.CertFile == "") != (c.KeyFile == "") {
		return nil, badCredentials("a client certificate and its key go together")
	}
	useTLS := c.TLS || c.CAFile != "" || c.CertFile != ""
	transport := insecure.NewCredentials()
	if useTLS {
		config, err := c.tlsConfig()
		if err != nil {
			return nil, err
		}
		transport = credentials.NewTLS(config)
	}
	reconnect := grpcbackoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 200*time.Millisecond, maxDelay
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultServiceConfig(serviceConfig),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		// Detects a dead connection that was never closed.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second}),
	}
	if c.Token != "" {
		token := strings.TrimSpace(c.Token)
		if !tokenPattern.MatchString(token) {
			return nil, badCredentials("a token must be ASCII with no spaces")
		}
		if !useTLS && !c.Insecure && !isLoopback(address) {
			return nil, badCredentials("the token would go to " + address + " in clear; use TLS, or allow insecure")
		}
		options = append(options, grpc.WithPerRPCCredentials(bearer(token)))
	}
	return grpc.NewClient(address, append(options, more...)...)
}

func (c Credentials) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", c.CAFile)
		}
	}
	if c.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false because Connect has its own rule, which allows loopback.
func (bearer) RequireTransportSecurity() bool { return false }

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

func badCredentials(reason string) error {
	return status.Error(codes.Unauthenticated, reason)
}
