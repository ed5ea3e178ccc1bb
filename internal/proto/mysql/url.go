package mysql

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/relay"
)

// plainKey is the same for the ways in which drivers spell a parameter: ssl-mode, ssl_mode and sslMode.
func plainKey(key string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(key))
}

func readURL(u *proto.Upstream) error {
	settings := map[string]string{}
	for key, values := range u.URL.Query() {
		settings[plainKey(key)] = values[0]
	}
	if settings["socket"]+settings["unixsocket"] != "" {
		return errors.New("it names a Unix socket, and a link needs the server's host and TCP port")
	}
	t := &relay.UpstreamTLS{CA: conf.FilePath(settings["sslca"]), KeyPair: relay.KeyPair{Cert: conf.FilePath(settings["sslcert"]), Key: conf.FilePath(settings["sslkey"])}}
	switch mode := plainKey(cmp.Or(settings["sslmode"], settings["tls"], settings["ssl"])); mode {
	case "disabled", "disable", "false":
		return nil
	case "", "preferred":
		t.Optional, t.AnyName = t.CA == "", t.CA != "" && settings["sslverifyidentity"] != "true"
		t.Insecure = t.Optional
	case "required", "require", "skipverify", "trust":
		t.Insecure, t.AnyName = t.CA == "", t.CA != ""
	default:
		t.AnyName = mode == "verifyca"
	}
	u.TLS, u.NeedsTLS = t, !t.Optional
	return nil
}

// writeURL leaves out the files, which are for the link's way to the server; and all of TLS, unless the link ends that.
func writeURL(u *url.URL, endsTLS, _ bool) {
	u.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool {
		key, _, _ := strings.Cut(plainKey(pair), "=")
		return slices.Contains([]string{"sslca", "sslcert", "sslkey"}, key) || !endsTLS && (key == "tls" || strings.HasPrefix(key, "ssl"))
	}), "&")
}

var verifies = regexp.MustCompile(`(?i)[?&]ssl([-_]?)(mode=verify|verify_\w+=true)`)

func caParameter(url string) string {
	if found := verifies.FindStringSubmatch(url); found != nil {
		return "ssl" + found[1] + "ca"
	}
	return ""
}
