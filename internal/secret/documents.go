package secret

import (
	"regexp"
	"strings"
)

const jsonString = `"(?:\\.|[^"\\\n])*"`

// documentForms are how XML and JSON hold a value apart from name: "value". The first group of each is the name, and the last the value.
var documentForms = []form{
	newForm("</", `<(?:[\w.-]+:)?([\w.-]+)(?:\s[^<>]*[^<>/])?>\s*([^<\s][^<]*)</`),
	newForm("<![cdata[", `<(?:[\w.-]+:)?([\w.-]+)(?:\s[^<>]*[^<>/])?>\s*<!\[CDATA\[((?s:.*?))\]\]>`),
	newForm(`"value"`, `"([\w.-]+)"\s*:\s*\{[^{}]*"(?i:value)"\s*:\s*(`+jsonString+`)`),
	newForm(`"value"`, `"(?i:name|key)"\s*:\s*"([\w.-]+)"\s*,\s*"(?i:value)"\s*:\s*(`+jsonString+`)`),
	newForm("pass", `"([\w.-]*(?i:password|passwd|passphrase|passcode))"\s*:\s*(\d{4,})`),
}

var (
	odbcPassword = regexp.MustCompile(`(?i)"pwd"\s*:\s*("[^/"](?:\\.|[^"\\\n])*")`) // and not a folder
	namedList    = newForm(`token"|tokens"|secret"|secrets"|password"|passwords"|key"|keys"`, `"([\w.-]*(?i:token|secret|password|api_?key)s?)"\s*:\s*\[((?:\s*`+jsonString+`\s*,?)+)\]`)
	listItem     = regexp.MustCompile(jsonString)
)

func findInDocuments(text, lower string) (found []span) {
	for _, f := range documentForms {
		for _, match := range f.find(text, lower) {
			if surelyNamed(text[match[2]:match[3]]) {
				found = append(found, span{match[4], match[5]})
			}
		}
	}
	if strings.Contains(lower, `"pwd"`) {
		for _, match := range odbcPassword.FindAllStringSubmatchIndex(text, -1) {
			found = append(found, span{match[2], match[3]})
		}
	}
	for _, match := range namedList.find(text, lower) {
		for _, item := range listItem.FindAllStringIndex(text[match[4]:match[5]], -1) {
			found = append(found, span{match[4] + item[0], match[4] + item[1]})
		}
	}
	return found
}
