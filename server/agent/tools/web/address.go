package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// reservedRanges lists the non-public ranges that netip's predicates do not cover.
var reservedRanges = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),    // Carrier-grade NAT, overlay networks and some cloud metadata services.
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host.
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("2001::/32"), // Teredo and 6to4 tunnel to any IPv4 address.
	netip.MustParsePrefix("2002::/16"),
}

var (
	globalIPv6Range = netip.MustParsePrefix("2000::/3")
	nat64Range      = netip.MustParsePrefix("64:ff9b::/96")
)

func isPublic(addr netip.Addr) bool {
	if nat64Range.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6Range.Contains(addr)) && !containsAddress(reservedRanges, addr)
}

func containsAddress(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(addr) })
}

// An allowlist is the parsed form of Settings.AllowPrivate.
type allowlist struct {
	hosts  []string
	ranges []netip.Prefix
}

var hostNamePattern = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

func parseAllowlist(entries []string) (a allowlist, err error) {
	for _, entry := range entries {
		if prefix, err := netip.ParsePrefix(entry); err == nil {
			a.ranges = append(a.ranges, prefix)
		} else if addr, err := netip.ParseAddr(entry); err == nil {
			a.ranges = append(a.ranges, netip.PrefixFrom(addr, addr.BitLen()))
		} else if hostNamePattern.MatchString(entry) {
			a.hosts = append(a.hosts, strings.ToLower(entry))
		} else {
			return a, fmt.Errorf("allow_private has %q, which is not a host name, an IP address or a CIDR range", entry)
		}
	}
	return a, nil
}

// permitsAddress reports whether connecting to addr, which host resolved to, is allowed.
func (a allowlist) permitsAddress(host string, addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	return isPublic(addr) || containsAddress(a.ranges, addr) || slices.Contains(a.hosts, strings.ToLower(host))
}

var errPrivateAddress = errors.New("it leads to a private, loopback or link-local address, which the operator has not listed in web.allow_private")

// dialContext checks the resolved address of each connection, so that neither a redirect nor DNS rebinding bypasses the
// allowlist.
func (a allowlist) dialContext(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if resolved, err := netip.ParseAddrPort(address); err != nil || !a.permitsAddress(host, resolved.Addr()) {
			return errPrivateAddress
		}
		return nil
	}}
	return dialer.DialContext(ctx, network, hostPort)
}
