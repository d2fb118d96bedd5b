package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"osbproxy/internal/catalog"
	"osbproxy/internal/osb"
	"osbproxy/internal/render"
	"osbproxy/internal/yamldoc"
)

// readText reads a file, or stdin for "-", however an editor saved it.
func readText(path string, limit int64) ([]byte, error) {
	f := os.Stdin
	if path != "-" {
		var err error
		if f, err = os.Open(path); err != nil {
			return nil, err
		}
		defer f.Close() //nolint:errcheck // it is only read
	}
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, limit>>20)
	}
	if data, err = yamldoc.Text(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

func readCatalog(path string) (*catalog.Catalog, error) {
	text, err := readText(path, osb.MaxCatalog)
	if err != nil {
		return nil, err
	}
	c, err := catalog.Parse(text, nil)
	if err != nil && len(bytes.TrimSpace(text)) > 0 {
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
			line := 1 + bytes.Count(text[:max(syntax.Offset-1, 0)], []byte{'\n'})
			err = fmt.Errorf("line %d is not JSON, which has no comments, code fences or trailing commas (%w)", line, syntax)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a catalog: %w; save the JSON that the broker answers to GET /v2/catalog", path, err)
	}
	return c, nil
}

type outputFlag struct {
	Output string `short:"o" enum:"table,json" default:"table" help:"One of ${enum}."`
}

// show prints a value as JSON, or has table print it for people.
func (f outputFlag) show(value any, table func(*render.Page)) error {
	page := render.New(os.Stdout)
	if f.Output == "json" {
		page.JSON(value)
	} else {
		table(page)
	}
	return page.Err()
}
