//go:build !portable

package relay

// feed is the socket that a loop reads into a chain. The chain's lock guards its watch.
type feed struct {
	src   *Socket
	watch watch
}

// feedFrom is copyFrom that returns at once. A goroutine is needed only while the way on is full.
func (c *chain) feedFrom(src *Socket) {
	c.feed = feed{src, watch{socket: src.wire.raw, task: c.onReadable}}
	c.startFeed()
}

func (c *chain) startFeed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.stopped && c.conn.loop.start(&c.feed.watch) != nil {
		c.conn.Spawn(func() { c.copyFrom(c.feed.src) })
	}
}

// stopFeed expects the lock to be held.
func (c *chain) stopFeed() { c.conn.loop.stop(&c.feed.watch) }

func (c *chain) pauseFeed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopFeed()
}

func (c *chain) onReadable(finCame bool) {
	c.conn.runHere(func() {
		for c.readOnce(finCame) && finCame {
		}
	})
}

// readOnce reports whether it passed on data, and may be called again.
func (c *chain) readOnce(finCame bool) bool {
	src := c.feed.src
	b, data, err := src.wire.readNow()
	if err != nil {
		c.endFeed(err)
	}
	if b == nil {
		return false
	}
	src.countRead(len(data))
	rest := c.offer(nil, data, unended, finCame)
	if rest == nil {
		buffers.Put(b)
		return true
	}
	c.pauseFeed()
	c.conn.Spawn(func() {
		rest()
		buffers.Put(b)
		c.startFeed()
	})
	return false
}

func (c *chain) endFeed(err error) {
	c.pauseFeed()
	if src := c.feed.src; src.writing.Load() { // EndingOf may wait for that write
		c.conn.Spawn(func() { c.endAs(src, err) })
	} else if rest := c.offer(nil, nil, c.conn.endingOf(src, err), false); rest != nil {
		c.conn.Spawn(rest)
	}
}
