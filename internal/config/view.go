package config

// View is a configuration as it may be shown: in the words of the file, with
// defaults filled in, and with no password, token, key or parameter value.
type View struct {
	Brokers []BrokerView `json:"brokers"`
	Removed []string     `json:"removed,omitempty"`
}

// BrokerView is a Broker in a View.
type BrokerView struct {
	Name          string            `json:"name"`
	Path          string            `json:"path"`
	PreviousNames []string          `json:"previous_names,omitempty"`
	Platforms     []CredentialsView `json:"platforms"`
	Upstreams     []UpstreamView    `json:"upstreams"`
	Policy        PolicyView        `json:"policy"`
	Plans         []PlanView        `json:"plans,omitempty"`
}

// CredentialsView shows the kind of Credentials, and not the secret.
type CredentialsView struct {
	// Auth is basic, bearer or none.
	Auth     string `json:"auth"`
	Username string `json:"username,omitempty"`
}

// UpstreamView is an Upstream in a View.
type UpstreamView struct {
	Name          string   `json:"name"`
	PreviousNames []string `json:"previous_names,omitempty"`
	URL           string   `json:"url"`
	CredentialsView
	Timeout  string     `json:"timeout"`
	CAFile   string     `json:"ca_file,omitempty"`
	CertFile string     `json:"cert_file,omitempty"`
	KeyFile  string     `json:"key_file,omitempty"`
	ProxyURL string     `json:"proxy_url,omitempty"`
	Paused   bool       `json:"paused"`
	Adopts   bool       `json:"adopts"`
	Match    []TermView `json:"match,omitempty"`
}

// TermView is a match term in a View.
type TermView struct {
	Path     string   `json:"path"`
	Operator string   `json:"operator"`
	Values   []string `json:"values,omitempty"`
}

// PlanView is a PlanRule in a View.
type PlanView struct {
	Service     string      `json:"service"`
	Plan        string      `json:"plan,omitempty"`
	Policy      PolicyView  `json:"policy,omitzero"`
	Updatable   []string    `json:"updatable,omitzero"`
	Schemas     SchemasView `json:"schemas,omitzero"`
	ValuesFiles []string    `json:"values_files,omitempty"`
	// Values are the keys that the rule's values and values files set.
	Values []string `json:"values,omitempty"`
}

// SchemasView names the files of the operator's schemas.
type SchemasView struct {
	Create string `json:"create,omitempty"`
	Update string `json:"update,omitempty"`
	Bind   string `json:"bind,omitempty"`
}

// View gives the configuration without its secrets.
func (c *Config) View() View {
	v := View{Removed: c.Removed}
	for _, b := range c.Brokers {
		broker := BrokerView{Name: b.Name, Path: b.Path, PreviousNames: b.PreviousNames, Policy: b.Policy.View()}
		for _, platform := range b.Platforms {
			broker.Platforms = append(broker.Platforms, platform.view())
		}
		for _, u := range b.Upstreams {
			broker.Upstreams = append(broker.Upstreams, u.view())
		}
		for _, r := range b.Plans {
			broker.Plans = append(broker.Plans, r.view)
		}
		v.Brokers = append(v.Brokers, broker)
	}
	return v
}

func (c Credentials) view() CredentialsView {
	switch {
	case c.Token != "":
		return CredentialsView{Auth: "bearer"}
	case c.Username != "":
		return CredentialsView{Auth: "basic", Username: c.Username}
	}
	return CredentialsView{Auth: "none"}
}

func (u *Upstream) view() UpstreamView {
	v := UpstreamView{
		Name: u.Name, PreviousNames: u.PreviousNames, URL: u.URL.String(), CredentialsView: u.Auth.view(),
		Timeout: u.Timeout.String(), CAFile: u.tlsFiles.ca, CertFile: u.tlsFiles.cert, KeyFile: u.tlsFiles.key,
		Paused: u.Paused, Adopts: u.Adopts,
	}
	if u.ProxyURL != nil {
		v.ProxyURL = u.ProxyURL.Scheme + "://" + u.ProxyURL.Host
	}
	for _, t := range u.Match {
		v.Match = append(v.Match, TermView{t.Path, string(t.Operator), t.Values})
	}
	return v
}
