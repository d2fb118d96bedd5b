package main

// heapRoom is how much garbage may gather between collections on top of what
// the runtime allows. The live heap is a few megabytes, so that without it
// the collector runs dozens of times a second under load. Raising GOGC would
// do the same, but would also multiply the memory of large catalogs.
const heapRoom = 10 << 20

// reserveHeap returns a block that the caller must keep alive. It counts as
// live heap, but is never touched, and so takes no resident memory.
func reserveHeap() []byte { return make([]byte, heapRoom) }
