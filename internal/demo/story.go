// Package demo plays the proxy's story with a real platform client, against the
// sample broker. It prints what came back, and fails where that is not what should have.
package demo

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"

	platform "github.com/pmorie/go-open-service-broker-client/v2"

	"osbproxy/internal/jsonval"
	"osbproxy/internal/render"
	"osbproxy/internal/samplebroker"
)

// What the story leaves behind.
const (
	// Orders has a refused update, and a credential named Alias with three bindings.
	Orders = "orders-db"
	// Billing has drift.
	Billing = "billing-db"
	Alias   = "reports"
)

// Stage is where the story plays.
type Stage struct {
	Broker *samplebroker.Broker
	// The broker and the proxy take the same Username and Password.
	BrokerURL, ProxyURL, Username, Password string
	// Scratch is a folder for the client's log files.
	Scratch string
}

type object = map[string]any

// story keeps its first error, and takes no step after it.
type story struct {
	broker          *samplebroker.Broker
	direct, proxied platform.Client
	page            *render.Page
	err             error
}

// Play tells the story on a page.
func Play(stage Stage, page *render.Page) error {
	// The client logs through glog, which would leave files in the system's temporary folder.
	s := &story{broker: stage.Broker, page: page, err: flag.Set("log_dir", stage.Scratch)}
	s.direct, s.proxied = s.connect(stage, stage.BrokerURL), s.connect(stage, stage.ProxyURL)
	created, resent := object{"region": "eu", "storage_gb": json.Number("10")}, object{"region": "eu", "storage_gb": json.Number("20")}

	s.heading("1. Without the proxy: the platform resends every parameter, and the broker refuses.")
	s.provision(s.direct, "direct-db", created)
	s.update(s.direct, "direct-db", resent, resent, true)

	s.heading("2. Through the proxy: the same update works, since only the change is forwarded.")
	s.provision(s.proxied, Orders, created)
	s.update(s.proxied, Orders, resent, object{"storage_gb": json.Number("20")}, false)

	s.heading("3. Nothing is dropped silently: an update that can get nothing it asks for is refused.")
	s.update(s.proxied, Orders, object{"region": "us", "storage_gb": json.Number("20")}, nil, true)

	s.heading("4. Text gets the schema's types. A fixed key beside a real change is withheld, and shows as drift.")
	s.provision(s.proxied, Billing, created)
	s.update(s.proxied, Billing, object{"backups": "true", "region": "us", "storage_gb": "50"}, object{"backups": true, "storage_gb": json.Number("50")}, false)

	s.heading(fmt.Sprintf("5. Three apps bind with one alias, to a broker that gives out only %d credentials.", samplebroker.CredentialQuota))
	s.share("app-1", "app-2", "app-3")
	return errors.Join(s.err, page.Err())
}

func (s *story) connect(stage Stage, url string) platform.Client {
	client, err := platform.NewClient(&platform.ClientConfiguration{
		URL: url, APIVersion: platform.LatestAPIVersion(), TimeoutSeconds: 60,
		AuthConfig: &platform.AuthConfig{BasicAuthConfig: &platform.BasicAuthConfig{Username: stage.Username, Password: stage.Password}},
	})
	s.err = errors.Join(s.err, err)
	return client
}

func (s *story) heading(text string) {
	if s.err == nil {
		s.page.Line("")
		s.page.Line("%s", text)
	}
}

func (s *story) say(label, text string) { s.page.Line("   %-22s %s", label, text) }

func (s *story) provision(client platform.Client, id string, parameters object) {
	if s.err != nil {
		return
	}
	_, err := client.ProvisionInstance(&platform.ProvisionRequest{
		InstanceID: id, ServiceID: samplebroker.ServiceID, PlanID: samplebroker.SmallPlanID,
		OrganizationGUID: "demo", SpaceGUID: "demo", Parameters: parameters,
	})
	s.say("create "+id, show(parameters))
	if err != nil {
		s.err = fmt.Errorf("creating %s failed: %s", id, outcome(err))
	}
}

// update expects the broker to get exactly forwarded, or no call if that is nil.
func (s *story) update(client platform.Client, id string, sent, forwarded object, refused bool) {
	if s.err != nil {
		return
	}
	before := s.broker.Changes()
	_, err := client.UpdateInstance(&platform.UpdateInstanceRequest{InstanceID: id, ServiceID: samplebroker.ServiceID, Parameters: sent})
	var got object
	called := s.broker.Changes() != before
	s.say("update "+id, show(sent))
	if called {
		got = s.broker.Last().Parameters
		s.say("  the broker got", show(got))
	} else {
		s.say("  the broker got", "no call")
	}
	s.say("  the answer", outcome(err))

	status, _ := platform.IsHTTPError(err)
	switch {
	case refused && (status == nil || status.StatusCode != http.StatusBadRequest):
		s.err = fmt.Errorf("the update of %s should have been refused with 400", id)
	case !refused && err != nil:
		s.err = fmt.Errorf("the update of %s should have been accepted", id)
	case called != (forwarded != nil) || show(got) != show(forwarded):
		s.err = fmt.Errorf("the broker should have got %s for %s", show(forwarded), id)
	}
}

func (s *story) share(apps ...string) {
	if s.err != nil {
		return
	}
	secrets, parameters := map[string]bool{}, object{"alias": Alias}
	for _, app := range apps {
		answer, err := s.proxied.Bind(&platform.BindRequest{
			InstanceID: Orders, BindingID: app, ServiceID: samplebroker.ServiceID, PlanID: samplebroker.SmallPlanID, Parameters: parameters,
		})
		if err != nil {
			s.err = fmt.Errorf("binding %s failed: %s", app, outcome(err))
			return
		}
		s.say("bind "+app, fmt.Sprintf("%s -> username %v", show(parameters), answer.Credentials["username"]))
		secrets[show(answer.Credentials)] = true
	}
	held := s.broker.Credentials()
	s.say("  the broker holds", render.Count(held, "credential"))
	if held != 1 || len(secrets) != 1 {
		s.err = errors.New("the bindings should have shared one credential")
	}
}

func show(parameters object) string { return string(jsonval.Encode(parameters)) }

func outcome(err error) string {
	if err == nil {
		return "accepted"
	}
	if status, ok := platform.IsHTTPError(err); ok && status.Description != nil {
		return fmt.Sprintf("%d %s", status.StatusCode, *status.Description)
	}
	return err.Error()
}
