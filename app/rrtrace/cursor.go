package rrtrace

import (
	"io"
	"slices"
	"sync"
)

// maxCachedBytes bounds the decompressed blocks that are kept, over all traces.
const maxCachedBytes = 8 << 20

// position is a byte of a stream.
type position struct {
	block  int64 // where its block is in the file
	offset int   // in the decompressed block
}

// cursor reads the events stream from a position, through the cache. No read spans two blocks.
type cursor struct {
	events *Events
	position
	current *plainBlock
	source  blocks // its file is opened at the first block that the cache lacks
}

func (c *cursor) Read(into []byte) (_ int, err error) {
	for c.current == nil || c.offset >= len(c.current.data) {
		if c.current != nil {
			c.position = position{block: c.current.next}
		}
		if c.current, err = c.load(); err != nil {
			return 0, err
		}
	}
	n := copy(into, c.current.data[c.offset:])
	c.offset += n
	return n, nil
}

func (c *cursor) load() (_ *plainBlock, err error) {
	if block := cache.find(c.events, c.block); block != nil {
		return block, nil
	}
	if c.source.file == nil {
		if c.source.file, err = OpenFile(c.events.dir, "events"); err != nil {
			return nil, err
		}
	}
	c.source.next = c.block
	if err := c.source.begin(); err != nil {
		return nil, err
	}
	block := &plainBlock{owner: c.events, start: c.block, next: c.source.next, data: make([]byte, c.source.left)}
	if _, err := io.ReadFull(&c.source, block.data); err != nil {
		return nil, err
	}
	cache.add(block)
	return block, nil
}

func (c *cursor) close() {
	if c.source.file != nil {
		_ = c.source.file.Close()
	}
}

// plainBlock is a decompressed block. It never changes.
type plainBlock struct {
	owner       *Events
	start, next int64 // where it and its successor are in the file
	data        []byte
}

// blockCache keeps the blocks that were used last.
type blockCache struct {
	mutex  sync.Mutex
	blocks []*plainBlock // the most recently used is last
	bytes  int
}

var cache blockCache

func (c *blockCache) find(owner *Events, start int64) *plainBlock {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for i, block := range c.blocks {
		if block.owner == owner && block.start == start {
			c.blocks = append(slices.Delete(c.blocks, i, i+1), block)
			return block
		}
	}
	return nil
}

func (c *blockCache) add(block *plainBlock) {
	const maxBlocks = 64 // or a trace of tiny blocks would make find slow
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.blocks, c.bytes = append(c.blocks, block), c.bytes+len(block.data)
	for c.bytes > maxCachedBytes || len(c.blocks) > maxBlocks {
		c.bytes -= len(c.blocks[0].data)
		c.blocks = slices.Delete(c.blocks, 0, 1)
	}
}
