package broker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"osbproxy/store"
)

const (
	sweepEvery = 500 * time.Millisecond
	// claimHold is how long a claimed job is hidden from other replicas.
	claimHold = 30 * time.Second
	// maxJobs bounds the jobs running at once, and jobsPerUpstream keeps one that hangs from taking them all.
	maxJobs         = 128
	jobsPerUpstream = 16
	shareEvery      = 5 * time.Second
	pruneEvery      = time.Minute
)

// work is the goroutines that a Service runs besides requests.
type work struct {
	// ctx ends when the time for a shutdown is up; stopping is closed when it begins.
	ctx      context.Context
	cancel   context.CancelFunc
	stopping chan struct{}
	woken    chan struct{}
	jobs     atomic.Int64

	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

func (w *work) init() {
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.stopping, w.woken = make(chan struct{}), make(chan struct{}, 1)
}

// spawn runs f in the background, unless the service is closing: then the leases cover for it.
func (w *work) spawn(f func(context.Context)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed {
		w.running.Go(func() { f(w.ctx) })
	}
}

// wake brings the next sweep forward.
func (w *work) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// every runs a task now and then at intervals. It logs a failure once, and not again until the task has worked.
func (s *Service) every(interval time.Duration, wake <-chan struct{}, name string, task func(context.Context) error) {
	s.work.spawn(func(ctx context.Context) {
		for failing := false; ; {
			err := task(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				s.log.Warn("background work is failing", "task", name, "error", err)
			}
			failing = err != nil
			select {
			case <-s.work.stopping:
				return
			case <-wake:
			case <-time.After(interval):
			}
		}
	})
}

func (s *Service) start() {
	s.every(sweepEvery, s.work.woken, "sweep", s.sweep)
	s.every(time.Second, nil, "catalogs", func(ctx context.Context) error {
		s.refreshCatalogs()
		for _, b := range s.current.Load().brokers {
			// This also compiles new schemas before a request needs them.
			b.conditions()
			if body, _ := b.unite(); body != nil {
				b.keepUnion(ctx, body)
			}
		}
		return nil
	})
	s.every(shareEvery, nil, "share", func(ctx context.Context) error {
		return errors.Join(s.loadReadBacks(ctx), s.store.NoteKey(ctx))
	})
	s.every(min(pruneEvery, max(s.retention/2, time.Second)), nil, "prune", s.prune)
}

// Close stops the background work. What is under way may finish until ctx
// ends, and for a few seconds at most: any replica can take it up again.
func (s *Service) Close(ctx context.Context) {
	w := &s.work
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	close(w.stopping)
	defer w.cancel()

	done := make(chan struct{})
	go func() {
		w.running.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(leaseMargin):
	}
}

// sweep claims what is due and starts a job for each.
func (s *Service) sweep(ctx context.Context) error {
	current := s.current.Load()
	limit := int(maxJobs-s.work.jobs.Load()) / 2
	if limit <= 0 {
		return nil
	}
	jobs, err := s.store.ClaimJobs(ctx, current.brokerIDs(), limit, claimHold)
	backlog := len(jobs) >= limit
	for _, job := range jobs {
		s.work.jobs.Add(1)
		s.work.spawn(func(ctx context.Context) {
			b := current.broker(job.Instance.Broker)
			_, err := retry(ctx, func() (struct{}, error) { return struct{}{}, b.run(ctx, job) })
			if err != nil && ctx.Err() == nil && !errors.Is(err, errCrowded) {
				s.log.Warn("a background job failed and will be tried again", "broker", b.Name(), "instance", job.Instance.ID, "error", err)
			}
			if s.work.jobs.Add(-1) <= maxJobs/2 && backlog {
				s.work.wake()
			}
		})
	}
	return err
}

func (b *Broker) run(ctx context.Context, job store.Job) error {
	if job.CredentialID != "" {
		return b.tendCredential(ctx, job)
	}
	return b.tendOperation(ctx, job)
}

// prune deletes old history in batches, so that no transaction is long.
func (s *Service) prune(ctx context.Context) error {
	for {
		more, err := s.store.Prune(ctx, s.retention)
		if err != nil || !more {
			return err
		}
		select {
		case <-s.work.stopping:
			return nil
		case <-time.After(20 * time.Millisecond):
		}
	}
}
