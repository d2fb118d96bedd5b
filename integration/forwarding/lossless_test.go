package forwarding_test

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"osbproxy/integration/harness"
)

const instances = "/v2/service_instances/"

func TestWhatWeDoNotUnderstandPassesThrough(t *testing.T) {
	t.Parallel()
	b, proxy := start(t, harness.BrokerOptions{Retrievable: true})

	t.Run("bodies", func(t *testing.T) {
		p := harness.NewPlatform(t, proxy.URL())
		const (
			ids     = `"service_id":"service-db","plan_id":"plan-small"`
			context = `"context":{ "z" : 1.50, "a":"\u00e9<>\u0000" }`
			unknown = `"Parameters":{"size":1},"x-vendor":[9007199254740993,1e400,null]`
			answer  = `{"dashboard_url":"https://d/?a=1&b=2", "x":9007199254740993}`
		)
		body := "{ " + ids + ",\n" + context + `,"parameters":{"size": 9007199254740993,"region":"eu"},` + unknown + " }"
		b.Next(harness.Provision, harness.ApplyThenReply(201, answer))
		harness.Equal(t, "the answer", string(p.Provision("db", "", harness.Body(body)).Want(201).Body), answer)
		harness.Equal(t, "the provision", string(b.Last(harness.Provision).Body), body)

		p.Update("db", "", harness.Body(strings.Replace(body, "size\": 9007199254740993", "size\": 9007199254740992", 1))).Want(200)
		harness.Equal(t, "the update", string(b.Last(harness.Update).Body), "{"+ids+","+context+`,"parameters":{"size":9007199254740992},`+unknown+"}")
	})

	t.Run("headers and queries on every route", func(t *testing.T) {
		p := harness.NewPlatform(t, proxy.URL())
		headers := map[string]string{
			"X-Broker-Api-Version":              "2.13",
			"X-Broker-Api-Originating-Identity": "kubernetes " + base64.StdEncoding.EncodeToString([]byte("{\"username\":\"a\x00\xff\"}")),
			"X-Broker-Api-Request-Identity":     "request-\xe9-1",
			"Traceparent":                       "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
			"Idempotency-Key":                   "k",
			"X-Vendor":                          "a, b",
		}
		opts := []harness.Option{harness.Header("Connection", "X-Hop"), harness.Header("X-Hop", "1"), harness.Header("Proxy-Authorization", "Basic eA==")}
		for name, value := range headers {
			opts = append(opts, harness.Header(name, value))
		}
		const (
			query = "z=1&service_id=service-db&plan_id=plan-small&a=%2f+;&a&accepts_incomplete=true"
			body  = `{"service_id":"service-db","plan_id":"plan-small"}`
			one   = instances + "h"
			bound = one + "/service_bindings/b"
		)
		b.Hook(func(harness.Call) harness.Script {
			return harness.Script{Header: http.Header{"Retry-After": {"7"}, "X-Vendor": {"1", "2"}, "Keep-Alive": {"timeout=1"}}}
		})
		defer b.Hook(nil)
		for _, c := range []struct {
			kind               harness.Kind
			method, path, body string
		}{
			{harness.Catalog, "GET", "/v2/catalog", ""},
			{harness.Provision, "PUT", one, body},
			{harness.Update, "PATCH", one, body},
			{harness.GetInstance, "GET", one, ""},
			{harness.Poll, "GET", one + "/last_operation", ""},
			{harness.Bind, "PUT", bound, body},
			{harness.GetBinding, "GET", bound, ""},
			{harness.PollBinding, "GET", bound + "/last_operation", ""},
			{harness.Other, "POST", one + "/extensions/back%2Fup;v=1/", "not JSON"},
			{harness.Other, "GET", "/v2/health", ""},
			{harness.Unbind, "DELETE", bound, ""},
			{harness.Deprovision, "DELETE", one, ""},
		} {
			answer := p.Do(c.method, c.path+"?"+query, c.body, opts...)
			route := c.method + " " + c.path
			var call harness.Call
			for _, each := range b.Calls(c.kind) {
				if each.RawQuery == query {
					call = each
				}
			}
			harness.Equal(t, "the call", call.Method+" "+call.Path+" "+string(call.Body), route+" "+c.body)
			for name, value := range headers {
				harness.Equal(t, route+" "+name, call.Header.Get(name), value)
			}
			harness.Equal(t, route+" hop-by-hop", call.Header.Get("X-Hop")+call.Header.Get("Proxy-Authorization")+answer.Header.Get("Keep-Alive"), "")
			harness.Equal(t, route+" answer headers", answer.Header.Get("Retry-After")+strings.Join(answer.Header["X-Vendor"], ""), "712")
			harness.Equal(t, route+" request identity", answer.Header.Get("X-Broker-Api-Request-Identity"), headers["X-Broker-Api-Request-Identity"])
		}
	})

	t.Run("statuses", func(t *testing.T) {
		p := harness.NewPlatform(t, proxy.URL())
		for status, body := range map[int]string{403: "", 409: "{}", 418: "<b>no</b>", 422: `{"error":"Mine","usable":false}`, 429: "{}", 500: "oops", 503: "{}"} {
			b.Next(harness.Update, harness.Reply(status, body))
			harness.Equal(t, "the body", string(p.Update("db", "").Want(status).Body), body)
		}
		b.Next(harness.Deprovision, harness.Reply(410, ""))
		harness.Equal(t, "the body of an empty 410", string(p.Deprovision("never").Want(410).Body), "{}")
	})

	t.Run("odd IDs", func(t *testing.T) {
		p := harness.NewPlatform(t, proxy.URL())
		for _, id := range []string{"a/b", "../../catalog", "x/service_bindings/y", "%2F", "a?b#c", "a b+c", "..;", "é\n'\";--", "last_operation", strings.Repeat("é", 512)} {
			p.Provision(id, `{"size":1}`).Want(201)
			p.Bind(id, id, "").Want(201)
			harness.Equal(t, "the path", b.Last(harness.Bind).Path, instances+url.PathEscape(id)+"/service_bindings/"+url.PathEscape(id))
			harness.Equal(t, "the stored ID", proxy.AdminGet(harness.InstancePath("default", id)).Text("id"), id)
			p.Deprovision(id).Want(200)
			harness.Equal(t, "the deleted ID", b.Last(harness.Deprovision).Instance, id)
		}
		p.Do("POST", instances+"..;/backup", "")
		harness.Equal(t, "an extension's path", b.Last(harness.Other).Path, instances+"..%3B/backup")
	})

	t.Run("another spelling of a route is still recorded", func(t *testing.T) {
		p := harness.NewPlatform(t, proxy.URL())
		p.Provision("spelt", `{"region":"eu","size":1}`).Want(201)
		for _, path := range []string{instances + "spelt/", "/v2/%73ervice_instances/%73pelt", "/" + instances + "spelt"} {
			p.Do("PATCH", path, `{"parameters":{"region":"us"}}`).Want(400).WantDescription("region")
		}
	})

	t.Run("odd operations", func(t *testing.T) {
		p := harness.NewPlatform(t, proxy.URL())
		for id, token := range map[string]string{"op1": "a&b=c;d/../?#%20+ é\"", "op2": strings.Repeat("€", 10_000)} {
			b.Next(harness.Provision, harness.GoAsync(harness.Async{Token: token}))
			harness.Equal(t, "the operation", p.Provision(id, "").Want(202).Text("operation"), token)
			harness.Equal(t, "the state", p.Poll(id, harness.Operation(token)).Want(200).Text("state"), "in progress")
			harness.Equal(t, "the polled operation", b.Last(harness.Poll).Query.Get("operation"), token)
			b.Finish(id, harness.Succeeded)
			harness.Equal(t, "the state", p.Poll(id, harness.Operation(token)).Want(200).Text("state"), "succeeded")
		}
	})

	t.Run("warnings", func(t *testing.T) {
		p := harness.NewPlatform(t, proxy.URL())
		p.Provision("warned", `{"region":"eu","size":1}`).Want(201)
		answer := p.Update("warned", `{"region":"us","size":2}`).Want(200).WantDescription("region")
		harness.Holds(t, "the Warning header", answer.Header.Get("Warning"), `299 osbproxy "`, "region")
	})
}
