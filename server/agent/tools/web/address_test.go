package web

import (
	"net/netip"
	"strings"
	"testing"
)

func TestPermitsAddress(t *testing.T) {
	const public = "93.184.216.34 172.32.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808"
	const private = `127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200
		168.63.129.16 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fd00:ec2::254 fec0::1 ff02::1
		::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1`
	for list, expected := range map[string]bool{public: true, private: false} {
		for address := range strings.FieldsSeq(list) {
			if actual := (allowlist{}).permitsAddress("example.org", netip.MustParseAddr(address)); actual != expected {
				t.Errorf("%s: permitted = %v", address, actual)
			}
		}
	}

	exceptions, err := parseAllowlist([]string{"10.1.0.0/16", "192.168.0.7", "Wiki.corp"})
	if err != nil {
		t.Fatal(err)
	}
	for target, expected := range map[string]bool{
		"a 10.1.2.3": true, "a ::ffff:10.1.2.3": true, "a 10.2.0.1": false, "a 192.168.0.7": true, "a 192.168.0.8": false,
		"wiki.CORP 172.16.0.1": true, "wiki.corp.example.org 172.16.0.1": false,
	} {
		host, address, _ := strings.Cut(target, " ")
		if actual := exceptions.permitsAddress(host, netip.MustParseAddr(address)); actual != expected {
			t.Errorf("%s: permitted = %v", target, actual)
		}
	}
}
