package faults

import (
	"net"
	"net/url"
	"sync/atomic"
	"testing"
)

// A databaseProxy is a loopback TCP proxy in front of a test's Postgres.
type databaseProxy struct {
	url string
	// generation is incremented to stall the connections that were accepted before.
	generation atomic.Int64
	// stallNew makes connections stall from their first byte.
	stallNew atomic.Bool
	// responseBudget, if positive, is the number of response bytes after which the open connections stall.
	responseBudget atomic.Int64
}

func startProxy(t *testing.T, databaseURL string) *databaseProxy {
	address, err := url.Parse(databaseURL)
	requireNoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	upstreamAddress := address.Host
	address.Host = listener.Addr().String()
	proxy := &databaseProxy{url: address.String()}
	go func() {
		for {
			downstream, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", upstreamAddress)
			if err != nil {
				_ = downstream.Close()
				continue
			}
			generation := proxy.generation.Load()
			go proxy.forwardBytes(t, downstream, upstream, generation, false)
			go proxy.forwardBytes(t, upstream, downstream, generation, true)
		}
	}()
	return proxy
}

// stallOpenConnections stops forwarding data and EOF on the open connections, without closing them.
func (p *databaseProxy) stallOpenConnections() { p.generation.Add(1) }

func (p *databaseProxy) forwardBytes(t *testing.T, source, destination net.Conn, generation int64, isResponse bool) {
	defer destination.Close()
	buffer := make([]byte, 32<<10)
	for {
		byteCount, err := source.Read(buffer)
		if isResponse && p.responseBudget.Load() > 0 && p.responseBudget.Add(-int64(byteCount)) <= 0 {
			p.stallOpenConnections()
		}
		if p.stallNew.Load() || p.generation.Load() != generation {
			<-t.Context().Done()
			return
		}
		if _, writeErr := destination.Write(buffer[:byteCount]); err != nil || writeErr != nil {
			return
		}
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
