//go:build extra

package deploy

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

type probe struct {
	HTTPGet struct{ Path, Port, Scheme string }
}

type podSpec struct {
	TerminationGracePeriodSeconds int
	Containers                    []struct {
		Args  []string
		Env   []struct{ Name, Value string }
		Ports []struct {
			Name          string
			ContainerPort int
		}
		StartupProbe, LivenessProbe, ReadinessProbe probe
		Lifecycle                                   struct {
			PreStop struct{ Sleep struct{ Seconds int } }
		}
		VolumeMounts []struct{ Name, MountPath string }
	}
	Volumes []struct {
		Name      string
		ConfigMap struct{ Name string }
		Projected struct {
			Sources []struct{ Secret struct{ Name string } }
		}
	}
}

func podOf(t *testing.T, m manifests) podSpec {
	t.Helper()
	var deployment struct {
		Spec struct{ Template struct{ Spec podSpec } }
	}
	decode(t, m["Deployment/osbproxy"], &deployment)
	return deployment.Spec.Template.Spec
}

// node does for the chart's pods what a kubelet would, under a folder and on loopback.
type node struct {
	root    string
	secrets map[string]map[string]string
	client  []harness.Option
}

func newNode(t *testing.T) *node {
	return &node{root: t.TempDir(), secrets: map[string]map[string]string{"osbproxy": {
		"database-url": testdb.New(t), "encryption-key": harness.EncryptionKey + "\n", "admin-token": harness.AdminToken + "\n",
		"sql-password": harness.Password,
	}}}
}

// mount writes or updates the volumes in the kubelet's way: each file is a link
// through ..data, which is itself a link that is swapped.
func (n *node) mount(t *testing.T, m manifests) {
	t.Helper()
	spec, volumes := podOf(t, m), map[string]map[string]string{}
	for _, v := range spec.Volumes {
		configMap := struct{ Data map[string]string }{map[string]string{}}
		if v.ConfigMap.Name != "" {
			decode(t, m["ConfigMap/"+v.ConfigMap.Name], &configMap)
		}
		for _, s := range v.Projected.Sources {
			maps.Copy(configMap.Data, n.secrets[s.Secret.Name])
		}
		volumes[v.Name] = configMap.Data
	}
	for _, mount := range spec.Containers[0].VolumeMounts {
		dir := filepath.Join(n.root, mount.MountPath)
		harness.Must(t, os.MkdirAll(dir, 0o755))
		version, err := os.MkdirTemp(dir, "..version")
		harness.Must(t, err)
		for name, text := range volumes[mount.Name] {
			harness.Must(t, os.WriteFile(filepath.Join(version, name), []byte(text), 0o440))
			if err := os.Symlink("..data/"+name, filepath.Join(dir, name)); !errors.Is(err, os.ErrExist) {
				harness.Must(t, err)
			}
		}
		harness.Must(t, os.Symlink(filepath.Base(version), dir+"/..new"))
		harness.Must(t, os.Rename(dir+"/..new", dir+"/..data"))
	}
}

// pod is a running replica, as its two Services reach it.
type pod struct {
	osb, admin *harness.Platform
	env        []string
}

func (n *node) start(t *testing.T, m manifests) pod {
	t.Helper()
	c := podOf(t, m).Containers[0]
	var pairs, env []string
	for _, mount := range c.VolumeMounts {
		pairs = append(pairs, mount.MountPath, filepath.Join(n.root, mount.MountPath))
	}
	addresses := map[string]string{}
	for _, port := range c.Ports {
		addresses[port.Name] = localAddress(t)
		pairs = append(pairs, fmt.Sprintf("=:%d", port.ContainerPort), "="+addresses[port.Name])
	}
	for _, variable := range c.Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	local := strings.NewReplacer(pairs...)
	env = mapAll(local, env)
	launch(t, harness.Command(t, env, mapAll(local, c.Args)...))

	at := func(scheme, port string) *harness.Platform {
		return harness.NewPlatform(t, strings.ToLower(scheme)+"://"+addresses[port], n.client...)
	}
	for _, p := range []probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		at(p.HTTPGet.Scheme, p.HTTPGet.Port).Do("GET", p.HTTPGet.Path, "", harness.Header("Authorization", "")).Want(200)
	}
	service := func(name string) *harness.Platform {
		return at(c.ReadinessProbe.HTTPGet.Scheme, m.at(t, name, "spec.ports.0.targetPort").(string))
	}
	return pod{service("Service/osbproxy"), service("Service/osbproxy-admin"), env}
}

func tempFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestChartsReplicasServeAndReloadWithoutARestart(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{Username: "admin"})
	values := strings.Replace(read(t, source("helm", "example-values.yaml")), "https://sql.example.com", b.URL, 1)
	m, n := render(t, "--values", tempFile(t, values)), newNode(t)
	n.mount(t, m)
	pods := []pod{n.start(t, m), n.start(t, m), n.start(t, m)}
	sql := func(p pod) *harness.Platform { return p.osb.At("/sql", harness.Basic("admin", harness.Password)) }
	works(t, b, sql(pods[0]), sql(pods[1]), pods[2].admin)

	upgraded := render(t, "--values", tempFile(t, values+"      policy: {send: all}\n"))
	if upgraded["Deployment/osbproxy"] != m["Deployment/osbproxy"] {
		t.Error("a change of configuration restarts the pods")
	}
	n.mount(t, upgraded)
	for _, p := range pods {
		harness.Eventually(t, "the new configuration", func() bool {
			sql(p).Update("db", `{"size":20}`).Want(200)
			return b.Last(harness.Update).Parameters() != nil
		})
	}

	// As with kubectl exec.
	for _, command := range [][]string{{"rekey"}, {"status", "--admin-url", pods[0].admin.URL()}} {
		if r := harness.Run(t, pods[0].env, command...); r.Code != 0 {
			t.Errorf("%v in a pod: %+v", command, r)
		}
	}
}

func TestChartServesHTTPSWithAConfigurationGivenAsText(t *testing.T) {
	t.Parallel()
	b, n := harness.NewBroker(t, harness.BrokerOptions{}), newNode(t)
	issuer := httptest.NewTLSServer(nil)
	t.Cleanup(issuer.Close)
	key, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	harness.Must(t, err)
	n.secrets["tls"] = map[string]string{
		"tls.crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw})),
		"tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
	n.secrets["viewers"] = map[string]string{"viewer-token": harness.ViewerToken}
	n.client = []harness.Option{harness.Via(issuer.Client())}

	config := b.Config("") + "    plans:\n      - {service: db, values_files: [defaults.yaml], values: {note: \"${NOTE}\"}}\n"
	m := render(t, "--set", everything, "--set", "existingSecrets={osbproxy,viewers},extraEnv[0].name=NOTE,extraEnv[0].value=hello",
		"--set-file", "config="+tempFile(t, strings.ReplaceAll(config, "\n", "\r\n")),
		"--set-file", `files.defaults\.yaml=`+tempFile(t, "serial: 9007199254740993\n"))
	n.mount(t, m)
	p := n.start(t, m)
	works(t, b, p.osb, p.osb, p.admin)
	harness.SameJSON(t, b.Last(harness.Provision).Parameters(), `{"region":"eu","size":10,"serial":9007199254740993,"note":"hello"}`)
	p.admin.Do("GET", "/api/v1/instances", "", harness.Bearer(harness.ViewerToken)).Want(200)

	harness.SameJSON(t, m.at(t, "ServiceMonitor/osbproxy", "spec.endpoints.0.scheme"), `"https"`)
	path := m.at(t, "ServiceMonitor/osbproxy", "spec.endpoints.0.path").(string)
	if scrape := p.admin.Do("GET", path, "", harness.Header("Authorization", "")).Want(200); !strings.Contains(string(scrape.Body), "osbproxy_build_info") {
		t.Errorf("the ServiceMonitor scrapes %s", scrape)
	}
}
