// Package execute runs one command under capture.
package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/files"
	"github.com/faultproxy/faultproxy/internal/har"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/serve"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Options configure a run.
type Options struct {
	Args     []string
	Faults   []toxics.Fault
	Profiles []string
	Topology string // the file that has the profiles; the default is the nearest
	Seed     uint64

	Record, Playback, Journal string // files
	Serve                     *serve.Options
	Version                   string

	Out io.Writer // for all but the command's own output
}

// Run returns the command's exit code, unless that succeeded and a fault never fired.
func Run(ctx context.Context, o Options) (exit int, err error) {
	supervisor := new(service.Supervisor)
	defer supervisor.Leave()
	instance, err := o.boot(ctx, supervisor)
	if err != nil {
		return 0, err
	}
	defer instance.Close()
	injection, err := o.inject(ctx, instance)
	if err != nil {
		return 0, err
	}
	calls, err := watchCalls(instance.Hub.Journal(), o.Journal)
	if err != nil {
		return 0, fmt.Errorf("--journal: %w", err)
	}
	ended, err := o.runCommand(instance)
	calls.commandEnded.Store(new(time.Now()))
	evidence.AwaitHandshakes(ctx, instance.Network)
	links := instance.Hub.Links()
	instance.Hub.CloseConns() // first, or the end of a fault would send on what it held
	closeErr := injection.Close(ctx)
	instance.Close() // which waits for the calls to end
	if err := errors.Join(err, closeErr, calls.stop()); err != nil {
		return 0, err
	}
	fmt.Fprint(o.Out, calls.list(injection.UnfiredKinds(ended.Code != 0)))
	for _, l := range links {
		o.say(evidence.Remarks(control.Link{}, l.Link)...)
	}
	o.say(instance.Uncaptured()...)
	if err := o.saveRecording(instance.Topology.Capturing.Recorder, links); err != nil {
		return 0, fmt.Errorf("--record: %w", err)
	}
	unfired := injection.Judge(nil, ended.Code != 0)
	o.say(report.Each(unfired, func(p report.Problem) string { return p.Got })...)
	if ended.Code == 0 && unfired != nil {
		return report.Invalid.ExitCode(), nil
	}
	return ended.Code, nil
}

func (o *Options) say(lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(o.Out, "faultproxy: "+report.Printable(line))
	}
}

// boot starts a topology that has only the captured links and the profiles of the user's.
func (o *Options) boot(ctx context.Context, supervisor *service.Supervisor) (_ *topology.Instance, err error) {
	in := topology.Context{Env: service.Snapshot()}
	if o.Record != "" {
		in.Capturing.Recorder = new(har.Recorder)
		if err := checkWritable(o.Record); err != nil {
			return nil, fmt.Errorf("--record: %w", err)
		}
	}
	if o.Playback != "" {
		if in.Capturing.Tape, err = har.Load(o.Playback); err != nil {
			return nil, fmt.Errorf("--playback: %w", err)
		}
	}
	node, err := o.settings(in)
	if err != nil {
		return nil, err
	}
	in.NeverOpensTLS = o.Record+o.Playback == "" && o.Serve == nil && len(node.Pairs) == 1 && !slices.ContainsFunc(o.Faults, func(f toxics.Fault) bool {
		return f.Kind.Level.OnRequests() || f.Kind.Level == toxics.Handshake
	})
	top, err := topology.New(node, in)
	if err != nil {
		return nil, err
	}
	return top.Boot(ctx, supervisor, o.Seed)
}

func (o *Options) settings(in topology.Context) (*conf.Node, error) {
	node := (&conf.Node{Kind: conf.Map}).With("capture", conf.Encode(true))
	if len(o.Profiles) == 0 && o.Topology == "" {
		return node, nil
	}
	path := cmp.Or(o.Topology, topology.Nearest("."))
	if path == "" {
		return nil, errors.New("--profile needs a faultproxy.yaml here or above, or --topology")
	}
	theirs, err := topology.Load(path, in)
	if err != nil {
		return nil, err
	}
	links := &conf.Node{Kind: conf.Map}
	for _, name := range theirs.Links.Keys() {
		if link := theirs.Links.Get(name); link.Get("capture") != nil {
			links = links.With(name, link)
		}
	}
	return node.With("links", links).With("profiles", cmp.Or(theirs.Profiles, &conf.Node{Kind: conf.Map})), nil
}

func (o *Options) inject(ctx context.Context, instance *topology.Instance) (*experiment.Injection, error) {
	faults := o.Faults
	for _, f := range faults {
		if _, err := strconv.ParseUint(f.Link, 10, 16); err == nil {
			return nil, fmt.Errorf("--fault: write that port as :%s", f.Link)
		}
		if _, err := instance.Protocol(f.Link); err != nil {
			return nil, fmt.Errorf("--fault: %w", err)
		}
	}
	for _, name := range o.Profiles {
		more, _, err := instance.Faults(instance.Vars(name).Decoder(), conf.String(name))
		if err != nil {
			return nil, err
		}
		faults = append(faults, more...)
	}
	injection := experiment.NewInjection(instance.Network)
	if len(faults) == 0 {
		return injection, nil
	}
	return injection, injection.Add(ctx, faults)
}

func (o *Options) runCommand(instance *topology.Instance) (service.Exit, error) {
	if o.Serve != nil {
		url, stop, err := serve.Beside(*o.Serve, instance)
		if err != nil {
			return service.Exit{}, fmt.Errorf("--serve: %w", err)
		}
		defer stop()
		o.say("serving on " + url)
	}
	secret.LearnArguments(o.Args)
	command := service.Command{Args: o.Args}
	if err := instance.Prepare(&command, topology.Variables{Inherit: []string{"*"}}, ""); err != nil {
		return service.Exit{}, err
	}
	if _, set := instance.Topology.Env.Get("PYTHONUNBUFFERED"); !set { // that is for reading logs, and here nobody does
		command.Env = slices.DeleteFunc(command.Env, func(pair string) bool { return pair == "PYTHONUNBUFFERED=1" })
	}
	return instance.Supervisor.RunInForeground(command)
}

// checkWritable comes first, since the command may be one that cannot be run twice.
func checkWritable(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder", path)
	}
	trial, err := os.CreateTemp(filepath.Dir(path), ".faultproxy-")
	if err != nil {
		return fmt.Errorf("%s cannot be written: %w", path, errors.Unwrap(err))
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

func (o *Options) saveRecording(recorder *har.Recorder, links []hub.Status) error {
	if recorder == nil {
		return nil
	}
	tape := new(har.Tape)
	if err := recorder.AddTo(tape); err != nil {
		return err
	}
	for _, l := range links {
		if l.Captured != nil && l.FromClient > 0 && tape.First(l.Captured.To) == nil {
			o.say("The calls to " + l.Name + " are not in the recording, which holds only HTTP, and no answer that a fault made up.")
		}
	}
	if _, err := os.Stat(o.Record); err == nil && len(tape.Exchanges()) == 0 {
		return fmt.Errorf("there was no HTTP call to record, so %s is left as it was", o.Record)
	}
	text, changed, err := tape.HAR(o.Version)
	if changed > 0 {
		o.say(fmt.Sprintf("what looks like a credential is masked in the body of %d of the replies, and will be played back so", changed))
	}
	if err != nil {
		return err
	}
	o.say(fmt.Sprintf("recorded %s in %s", report.Count(len(tape.Exchanges()), "request"), o.Record))
	return files.Replace(map[string][]byte{o.Record: text})
}
