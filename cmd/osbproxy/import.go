package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/adminclient"
	"osbproxy/internal/importfile"
	"osbproxy/internal/render"
)

const maxImport = 1 << 30

type importCmd struct {
	File     string `arg:"" predictor:"file" help:"A JSON list, one object, or JSON Lines; - for stdin."`
	Parallel uint8  `env:"-" default:"8" help:"How many rows are imported at once."`
	adminFlags
}

func (*importCmd) Help() string {
	return `Each row has id, service_id, plan_id and parameters, and broker and upstream where there are several. --broker stands in for a missing broker. A bad row is named, the rest are imported, and the exit code is 1. It is safe to run again.

Examples:

	osbproxy import instances.jsonl
	echo '{"id": "db-1", "service_id": "S", "plan_id": "P", "parameters": {"region": "eu"}}' | osbproxy import -`
}

type importResult struct {
	Created int      `json:"created"`
	Known   int      `json:"known"`
	Bad     []badRow `json:"bad"`
}

type badRow struct {
	Line  int    `json:"line"`
	ID    string `json:"id,omitempty"`
	Error string `json:"error"`
}

func (c *importCmd) Run(ctx context.Context) error {
	text, err := readText(c.File, maxImport)
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return fmt.Errorf("%s is empty: see `osbproxy import --help` for what a row holds", c.File)
	}
	client, err := c.connect()
	if err != nil {
		return err
	}
	brokers, err := client.Brokers(ctx, c.Broker)
	if err != nil {
		return err
	}
	rows := importfile.Read(text)
	c.place(rows, brokers)
	result, stopped := c.send(ctx, client, rows)

	var faults []string
	for _, row := range rows {
		if row.Fault == "" {
			continue
		}
		result.Bad = append(result.Bad, badRow{row.Line, row.ID, row.Fault})
		if row.ID != "" {
			row.Fault = fmt.Sprintf("instance %q: %s", row.ID, row.Fault)
		}
		faults = append(faults, fmt.Sprintf("line %d: %s", row.Line, row.Fault))
	}
	err = c.show(result, func(page *render.Page) {
		page.Line("%s: %d new, %d already known, %d bad.", render.Count(len(rows), "row"), result.Created, result.Known, len(result.Bad))
	})
	switch {
	case stopped != nil:
		return fmt.Errorf("the import stopped early, and is safe to run again: %w", stopped)
	case faults != nil:
		return faultList("these rows were not imported", faults)
	}
	return err
}

// place gives each row its broker. Rows go in no fixed order, so of two that disagree the first stands.
func (c *importCmd) place(rows []importfile.Row, brokers []adminapi.Broker) {
	first := map[[2]string]*importfile.Row{}
	for i := range rows {
		row := &rows[i]
		if len(brokers) == 1 {
			row.Broker = cmp.Or(row.Broker, brokers[0].Name)
		}
		key := [...]string{row.Broker, row.ID}
		switch earlier := first[key]; {
		case row.Fault != "":
		case row.Broker == "":
			row.Fault = `the proxy has several brokers: give the row a "broker", or use --broker`
		case c.Broker != "" && row.Broker != c.Broker:
			row.Fault = fmt.Sprintf("its broker is %q, but --broker is %q", row.Broker, c.Broker)
		case earlier == nil:
			first[key] = row
		case !bytes.Equal(earlier.Body, row.Body):
			row.Fault = fmt.Sprintf("line %d has the same instance with other content: keep one", earlier.Line)
		}
	}
}

// send notes a refusal in its row, and stops at an error that every row would meet.
func (c *importCmd) send(ctx context.Context, client *adminclient.Client, rows []importfile.Row) (importResult, error) {
	var mu sync.Mutex
	result, bar := importResult{Bad: []badRow{}}, newProgress("Importing", int64(len(rows)))
	defer bar.finish()
	workers, working := errgroup.WithContext(ctx)
	workers.SetLimit(max(int(c.Parallel), 1))
	for i := 0; i < len(rows) && working.Err() == nil; i++ {
		workers.Go(func() (err error) {
			row, created := &rows[i], false
			if row.Fault == "" {
				created, err = client.Import(working, row.Broker, row.ID, row.Body)
			}
			if code := exitCode(err); code == exitDenied || code == exitUnreachable || err != nil && working.Err() != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err != nil:
				row.Fault = err.Error()
			case created:
				result.Created++
			case row.Fault == "":
				result.Known++
			}
			bar.add(1)
			return nil
		})
	}
	err := workers.Wait()
	return result, cmp.Or(err, ctx.Err())
}
