package main

import (
	"fmt"
	"os"
	"strings"

	"osbproxy/internal/yamldoc"
)

// secret returns the value of a secret flag, or the text of the file that its twin names.
func secret(flag, value, file string) (string, error) {
	if file == "" {
		// A variable filled from a file often ends in a newline.
		return strings.TrimRight(value, "\r\n"), nil
	}
	if value != "" {
		return "", usageError("--%s and --%[1]s-file are both set, as flags or variables: give one", flag)
	}
	text, err := readSecret(file)
	if err != nil {
		return "", fmt.Errorf("--%s-file: %w", flag, err)
	}
	return text, nil
}

func readSecret(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = yamldoc.Text(data)
	}
	if err != nil {
		return "", err
	}
	text := strings.Trim(string(data), "\n")
	if text == "" {
		return "", fmt.Errorf("%s is empty: put the secret in it", path)
	}
	return text, nil
}
