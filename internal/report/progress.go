package report

// Progress is told how a run, a sweep or a drill is going. It may be called from many goroutines.
type Progress interface {
	// Expect adds to the number of cases to come.
	Expect(cases int)
	// Running says that a case is under way, until done is called.
	Running(name string) (done func())
	// Finished hands over a case's final result.
	Finished(c *Case)
	// Status says what is going on now, in place of the last status. "" ends that.
	Status(text string)
	// Heartbeat repeats the status now and then, for where that cannot be seen.
	Heartbeat(text string)
	// Say is a line that is meant to stay.
	Say(text string)
}

// Quiet is a Progress that tells nobody.
type Quiet struct{}

// Expect implements Progress.
func (Quiet) Expect(int) {}

// Running implements Progress.
func (Quiet) Running(string) (done func()) { return func() {} }

// Finished implements Progress.
func (Quiet) Finished(*Case) {}

// Status implements Progress.
func (Quiet) Status(string) {}

// Heartbeat implements Progress.
func (Quiet) Heartbeat(string) {}

// Say implements Progress.
func (Quiet) Say(string) {}
