//go:build extra

package deploy

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"osbproxy/integration/harness"
)

// helm runs a command on the chart, with an image and no cluster.
func helm(t *testing.T, command string, args ...string) (string, error) {
	t.Helper()
	program, err := exec.LookPath("helm")
	harness.Must(t, err)
	cmd := exec.Command(program, slices.Concat(strings.Fields(command), []string{source("helm", "osbproxy"), "--set", "image.repository=osbproxy,image.tag=test"}, args)...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+os.DevNull), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("helm %s: %w\n%s%s", command, err, out, &stderr)
	}
	return string(out), err
}

func example(more ...string) []string {
	return append([]string{"--values", source("helm", "example-values.yaml")}, more...)
}

// manifests are a release's objects by kind and name, as "Service/osbproxy".
type manifests map[string]string

func render(t *testing.T, args ...string) manifests {
	t.Helper()
	out, err := helm(t, "template osbproxy", args...)
	harness.Must(t, err)
	all := manifests{}
	for text := range strings.SplitSeq(strings.TrimPrefix(out, "---\n"), "\n---\n") {
		var object struct {
			Kind     string
			Metadata struct{ Name string }
		}
		if decode(t, text, &object); object.Kind != "" {
			all[object.Kind+"/"+object.Metadata.Name] = text + "\n"
		}
	}
	return all
}

// at gives what lies at a dotted path in an object.
func (m manifests) at(t *testing.T, name, path string) any {
	t.Helper()
	var object any
	decode(t, m[name], &object)
	return harness.At(object, strings.Split(path, ".")...)
}

const everything = "serviceMonitor.enabled=true,serviceMonitor.labels.release=prom,prometheusRule.enabled=true,prometheusRule.labels.release=prom," +
	"viewerToken=true,tlsSecret=tls,nodeSelector.pool=a,tolerations[0].key=k,imagePullSecrets[0].name=pull,priorityClassName=high," +
	"podLabels.team=db,podAnnotations.a=b,service.annotations.a=b,extraArgs={--max-in-flight=10},shutdown.timeoutSeconds=100"

func TestChartPassesLint(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{example(), example("--set", everything)} {
		_, err := helm(t, "lint --strict", args...)
		harness.Must(t, err)
	}
}

func TestChartRefusesValuesThatCannotWork(t *testing.T) {
	t.Parallel()
	for value, said := range map[string]string{
		"replicaCount=3":            "replicaCount",
		"logLevel=loud":             "logLevel",
		"shutdown.timeoutSeconds=0": "timeoutSeconds",
		`files.osbproxy\.yaml=x`:    "osbproxy.yaml",
		"image.repository=":         "build the Dockerfile",
		"image.tag=":                "image.tag is empty",
		"config=":                   "list your brokers",
	} {
		if _, err := helm(t, "template osbproxy", example("--set", value)...); err == nil || !strings.Contains(err.Error(), said) {
			t.Errorf("%s gave %v, want a refusal with %q", value, err, said)
		}
	}
}

func TestChartRunsThreeRestrictedReplicasByDefault(t *testing.T) {
	t.Parallel()
	m := render(t, example()...)
	for path, want := range map[string]string{
		"replicas":                                                            `3`,
		"template.spec.enableServiceLinks":                                    `false`,
		"template.spec.automountServiceAccountToken":                          `false`,
		"template.spec.securityContext.runAsNonRoot":                          `true`,
		"template.spec.securityContext.seccompProfile.type":                   `"RuntimeDefault"`,
		"template.spec.containers.0.securityContext.allowPrivilegeEscalation": `false`,
		"template.spec.containers.0.securityContext.capabilities.drop":        `["ALL"]`,
	} {
		harness.SameJSON(t, m.at(t, "Deployment/osbproxy", "spec."+path), want)
	}
	harness.SameJSON(t, m.at(t, "PodDisruptionBudget/osbproxy", "spec.maxUnavailable"), `1`)
	for name := range m {
		if strings.HasPrefix(name, "Secret/") || strings.HasPrefix(name, "ServiceMonitor/") || strings.HasPrefix(name, "PrometheusRule/") {
			t.Errorf("%s is made by default", name)
		}
	}
}

func TestChartsObjectsFitTogether(t *testing.T) {
	t.Parallel()
	m := render(t, example("--set", everything)...)
	podLabels := m.at(t, "Deployment/osbproxy", "spec.template.metadata.labels")
	for _, c := range []struct {
		name, path string
		labels     any
	}{
		{"Deployment/osbproxy", "spec.selector.matchLabels", podLabels},
		{"PodDisruptionBudget/osbproxy", "spec.selector.matchLabels", podLabels},
		{"Service/osbproxy", "spec.selector", podLabels},
		{"Service/osbproxy-admin", "spec.selector", podLabels},
		{"ServiceMonitor/osbproxy", "spec.selector.matchLabels", m.at(t, "Service/osbproxy-admin", "metadata.labels")},
	} {
		selector, _ := m.at(t, c.name, c.path).(map[string]any)
		if len(selector) == 0 {
			t.Errorf("%s has no selector", c.name)
		}
		for label, value := range selector {
			if harness.At(c.labels, label) != value {
				t.Errorf("%s selects %s=%v, which is not among %v", c.name, label, value, c.labels)
			}
		}
	}
	harness.SameJSON(t, m.at(t, "ServiceMonitor/osbproxy", "metadata.labels.release"), `"prom"`)
	harness.SameJSON(t, m.at(t, "Deployment/osbproxy", "spec.template.spec.nodeSelector"), `{"pool":"a"}`)

	spec := podOf(t, m)
	c := spec.Containers[0]
	left := time.Duration(spec.TerminationGracePeriodSeconds-c.Lifecycle.PreStop.Sleep.Seconds) * time.Second
	if timeout := shutdownTimeout(t, c.Args); timeout != 100*time.Second || left <= timeout || c.Lifecycle.PreStop.Sleep.Seconds == 0 {
		t.Errorf("the pause is %+v, and leaves %v for a shutdown of %v", c.Lifecycle, left, timeout)
	}

	var rules any
	decode(t, read(t, source("prometheus", "rules.yaml")), &rules)
	if !reflect.DeepEqual(m.at(t, "PrometheusRule/osbproxy", "spec"), rules) {
		t.Error("the PrometheusRule differs from prometheus/rules.yaml")
	}
}
