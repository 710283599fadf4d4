package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
)

const service = "/fieldmark.v1.ClassifierService/"

// rawCodec passes serialised messages through.
type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(message any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(message.([]byte))}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, message any) error {
	*message.(*[]byte) = data.Materialize()
	return nil
}

func dial(address string) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithNoProxy(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{}), grpc.MaxCallRecvMsgSize(1<<26)))
	check(err)
	conn.Connect()
	conn.WaitForStateChange(context.Background(), connectivity.Idle)
	conn.WaitForStateChange(context.Background(), connectivity.Connecting)
	return conn
}

// stream keeps one call open. If that fails, so does each later message that is given to it.
func stream(r *run, conn *grpc.ClientConn, inFlight int) {
	both := &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}
	call, refused := conn.NewStream(context.Background(), both, service+"ClassifyStream")
	room, sent := make(chan struct{}, inFlight), make(chan time.Time, inFlight)
	go func() {
		defer close(sent)
		for {
			room <- struct{}{}
			message, since, more := r.next()
			if !more {
				return
			}
			sent <- since
			if refused == nil {
				_ = call.SendMsg(message) // RecvMsg gives the reason for a failure.
			}
		}
	}()
	err := refused
	for since := range sent {
		var reply []byte
		if err == nil {
			err = call.RecvMsg(&reply)
		}
		r.record(since, reply, err)
		<-room
	}
}

func unary(r *run, conn *grpc.ClientConn) {
	for message, since, more := r.next(); more; message, since, more = r.next() {
		var reply []byte
		err := conn.Invoke(context.Background(), service+"Classify", message, &reply)
		r.record(since, reply, err)
	}
}

// httpClient sends one request at a time on one connection, for less than http.Client costs.
type httpClient struct {
	address, path string
	conn          net.Conn // Nil while there is none.
	reader        *bufio.Reader
}

func (c *httpClient) post(r *run) {
	for message, since, more := r.next(); more; message, since, more = r.next() {
		reply, err := c.exchange(message)
		r.record(since, reply, err)
	}
}

func (c *httpClient) connect() (err error) {
	if c.conn == nil {
		c.conn, err = net.Dial("tcp", c.address)
		c.reader = bufio.NewReader(c.conn)
	}
	return err
}

func (c *httpClient) exchange(body []byte) (reply []byte, err error) {
	if err = c.connect(); err != nil {
		return nil, err
	}
	const head = "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/x-protobuf\r\nContent-Length: %d\r\n\r\n"
	request := net.Buffers{fmt.Appendf(nil, head, c.path, c.address, len(body)), body}
	_, _ = request.WriteTo(c.conn) // If that fails, so does the read, or it finds the refusal.
	response, err := http.ReadResponse(c.reader, nil)
	if err == nil {
		reply, err = io.ReadAll(response.Body)
	}
	if err != nil || response.Close {
		c.conn.Close()
		c.conn = nil
	}
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("HTTP %s", response.Status)
	}
	return reply, err
}
