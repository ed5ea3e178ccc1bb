// Package service runs the programs under test.
package service

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/secret"
)

// Command is a program to run. No shell is involved.
type Command struct {
	Args []string
	Dir  string
	Env  []string
	// Start, unless it is nil, takes the place of the process's own Start.
	Start func(*exec.Cmd) error
}

func (c Command) start(cmd *exec.Cmd) error {
	if c.Start == nil {
		return cmd.Start()
	}
	return c.Start(cmd)
}

// DecodeNode reads a list of arguments, or a string to split into words.
// Values are put in after the split, so that none can become syntax.
func (c *Command) DecodeNode(d conf.Decoder, n *conf.Node) (err error) {
	c.Dir, c.Args = filepath.Dir(n.Pos.File), nil
	if n.Kind == conf.Scalar {
		words, err := splitWords(n.Text)
		if err != nil {
			return err
		}
		n = &conf.Node{Kind: conf.List, Pos: n.Pos}
		for _, word := range words {
			n.Items = append(n.Items, &conf.Node{Kind: conf.Scalar, Text: word, Pos: n.Pos})
		}
	}
	if err := d.Decode(n, &c.Args); err != nil {
		return err
	}
	if len(c.Args) == 0 || c.Args[0] == "" {
		return errors.New("this command is empty")
	}
	secret.LearnArguments(c.Args)
	c.Dir, err = filepath.Abs(c.Dir)
	return err
}

var (
	// shellPiece is one piece of a word: quoted text, an escape, a variable, or any one character.
	shellPiece    = regexp.MustCompile(`(?s)'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$\$|\$\{[^}]*\}|.`)
	quotedEscape  = regexp.MustCompile("\\\\([\"\\\\$`])|\\\\\n")
	shellOperator = regexp.MustCompile(`^(\|\|?|&&?|;|\d?>>?.*|<)$`)
)

func splitWords(line string) ([]string, error) {
	var words []string
	var word, typed strings.Builder
	for _, piece := range shellPiece.FindAllString(line+" ", -1) {
		switch {
		case piece == "'" || piece == `"`:
			return nil, fmt.Errorf("a %s in this command is never closed", piece)
		case piece == "\\\n":
			continue
		case strings.Contains(" \t\r\n", piece):
			if shellOperator.MatchString(typed.String()) {
				return nil, fmt.Errorf("no shell runs this command, so %s would be a plain argument; quote it, or write sh -c '...'", typed.String())
			}
			if typed.Len() > 0 {
				words = append(words, word.String())
			}
			word.Reset()
			typed.Reset()
			continue
		case piece[0] == '\'':
			word.WriteString(piece[1 : len(piece)-1])
		case piece[0] == '"':
			word.WriteString(quotedEscape.ReplaceAllString(piece[1:len(piece)-1], "$1"))
		default:
			word.WriteString(strings.TrimPrefix(piece, `\`))
		}
		typed.WriteString(piece)
	}
	if typed.Len() > 0 {
		words = append(words, word.String())
	}
	return words, nil
}

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// String writes the command as one would type it to a shell.
func (c Command) String() string {
	words := slices.Clone(c.Args)

	for i, word := range words {
		if !needsNoQuotes.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
