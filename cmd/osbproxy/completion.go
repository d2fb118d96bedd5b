package main

import "fmt"

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

func (*completionCmd) Help() string {
	return `Add the line for your shell to its start-up file. osbproxy must be on the PATH.

Examples:

	source <(osbproxy completion bash)
	source <(osbproxy completion zsh)
	osbproxy completion fish | source`
}

// Run prints a script that asks osbproxy itself, which answers when COMP_LINE is set.
func (c *completionCmd) Run() error {
	_, err := fmt.Println(map[string]string{
		"bash": "complete -o default -C osbproxy osbproxy",
		"zsh": `(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
autoload -Uz bashcompinit && bashcompinit
complete -o default -C osbproxy osbproxy`,
		"fish": `function __osbproxy_complete
    set -lx COMP_LINE (commandline -cp)
    osbproxy
end
complete -f -c osbproxy -a '(__osbproxy_complete)'`,
	}[c.Shell])
	return err
}
