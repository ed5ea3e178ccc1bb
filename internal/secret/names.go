// Package secret keeps credentials out of all output.
// Evidence stays exact inside the process, and passes Hide on its way out.
package secret

import (
	"regexp"

	"github.com/faultproxy/faultproxy/internal/scan"
)

// Mask stands in for a credential.
const Mask = "***"

var (
	// sureWord means a credential wherever it names a value.
	sureWord = regexp.MustCompile(`(?i)token|secret|passw|passphrase|credential|authoriz|authenticat|cookie|signature|jwt|sessid|jsessionid|bearer|[cx]srf|hmac|saml(response|art)|` +
		`(api|access|private|app|auth|licen[sc]e|master|admin|signing|encryption|subscription|account|shared|session|client|consumer|service|ssh)[_-]?key|` +
		`(^|[^a-z])(pg|db|ssh|smtp|redis)?(pass|pwd|pw)($|[^a-z])|(^|[^a-z])(rediscli_auth|requirepass|masterauth)$`)
	// likelyWord means one in a header, a query or a variable, but is also common in logs and JSON.
	likelyWord = regexp.MustCompile(`(?i)(^|[^a-z])(key|o?auth|sig|session|sessionid|sid|otp|totp|dsn|salt|pat|creds?|assertion)($|[^a-z])|(^|[^a-z])code(_verifier)?$|[a-z](?-i:Key|Auth|Pass|Pwd)$`)
	plainWord  = regexp.MustCompile(`(?i)^(old)?pwd$|_sock$|^xdg_|^(desktop_|gdm)session$|idempoten|websocket|^access-control-|^www-|askpass|[_a-z]tokens$|` +
		`(status|error|exit|country|zip|postal|language)[_-]?code|[_-](file|path|dir|url|ttl|timeout|mode|enabled|name|type|method|stdin)$`)
)

// Named reports whether a header, parameter or variable of this name holds a credential.
func Named(name string) bool {
	return (scan.Match(sureWord, name) || scan.Match(likelyWord, name)) && !scan.Match(plainWord, name)
}

// surelyNamed is Named for a name in free text, where "code" or "key" is most often no secret.
func surelyNamed(name string) bool { return scan.Match(sureWord, name) && !scan.Match(plainWord, name) }

// Header returns a header's value as it may be shown.
func Header(name, value string) string {
	if Named(name) {
		return Mask
	}
	return Hide(value)
}

// Field is Header for a field of JSON or YAML, where a name such as code or key is most often no secret.
func Field(name, value string) string {
	if surelyNamed(name) {
		return Mask
	}
	return Hide(value)
}
