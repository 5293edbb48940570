package fleet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
)

// The ports for other programs lie below the range that the system hands out, so that no outgoing connection and no listener on
// port 0 takes a port while its program starts or restarts.
const firstPort, portCount, portsPerBlock = 20_000, 10_000, 100

// portRange hands out TCP ports in order. It returns to a port only after it has gone through the whole range.
type portRange struct {
	mu    sync.Mutex
	tried int
	// reservations holds a UDP socket on the first port of each block that this process uses. The sockets stay open until the
	// process ends, so test binaries that run at the same time never pick the same port.
	reservations map[int]net.PacketConn
}

var serverPorts = portRange{reservations: map[int]net.PacketConn{}}

// freeAddress returns a TCP address on loopback for a program that is yet to start.
func freeAddress(ctx context.Context) (string, error) {
	serverPorts.mu.Lock()
	defer serverPorts.mu.Unlock()
	for range portCount {
		port := firstPort + serverPorts.tried%portCount
		serverPorts.tried++
		if err := serverPorts.reserveBlock(ctx, port-port%portsPerBlock); err != nil {
			continue
		}
		if listener, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback(port)); err == nil {
			return loopback(port), listener.Close()
		}
	}
	return "", errors.New("no port of loopback is free for another server")
}

// reserveBlock reserves the block that starts at a port. It fails if another process has reserved that block.
func (r *portRange) reserveBlock(ctx context.Context, first int) error {
	if r.reservations[first] != nil {
		return nil
	}
	reservation, err := new(net.ListenConfig).ListenPacket(ctx, "udp", loopback(first))
	if err != nil {
		return err
	}
	r.reservations[first] = reservation
	return nil
}

// listen listens on a port of loopback that the system picks.
func listen(ctx context.Context) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", loopback(0))
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }
