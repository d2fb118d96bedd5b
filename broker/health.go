package broker

import (
	"sync"
	"sync/atomic"
	"time"
)

// Reasons for which an upstream is not ready.
const (
	reasonUnreachable  = "Unreachable"
	reasonUnavailable  = "Unavailable"
	reasonTimeout      = "Timeout"
	reasonUnauthorized = "Unauthorized"
	reasonUnreadable   = "UnreadableAnswer"
	reasonPaused       = "Paused"
	reasonNoCatalog    = "CatalogNotSeen"
)

// health is what this replica's last call showed of an upstream. It is only
// ever reported: no request is routed, or held back, by it.
type health struct {
	mu   sync.Mutex
	last atomic.Pointer[finding]
}

// finding has no reason if the upstream works. Since is when it began to work, or to fail.
type finding struct {
	reason, message string
	since           time.Time
}

// noteTrouble returns since when the upstream has been failing. Detail may name an address, and goes only to the log.
func (be *backend) noteTrouble(reason, message, detail string) time.Time {
	h := be.health
	h.mu.Lock()
	defer h.mu.Unlock()
	now := &finding{reason, message, time.Now()}
	last := h.last.Load()
	if last != nil && last.reason != "" {
		now.since = last.since
	}
	if last == nil || last.reason != reason {
		be.broker.svc.log.Warn("upstream "+message, "broker", be.broker.Name(), "upstream", be.cfg.Name, "detail", detail)
	}
	h.last.Store(now)
	return now.since
}

func (be *backend) noteWorking() {
	h := be.health
	if h.up() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if last := h.last.Swap(&finding{since: time.Now()}); last != nil && last.reason != "" {
		be.broker.svc.log.Info("upstream works again", "broker", be.broker.Name(), "upstream", be.cfg.Name)
	}
}

func (h *health) up() bool {
	last := h.last.Load()
	return last != nil && last.reason == ""
}
