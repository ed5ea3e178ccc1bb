package deploy

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// decode refuses a key that is unknown, repeated or in the wrong case.
func decode(text []byte) (runtime.Object, error) {
	scheme := runtime.NewScheme()
	if err := (&runtime.SchemeBuilder{apps.AddToScheme, batch.AddToScheme, core.AddToScheme}).AddToScheme(scheme); err != nil {
		return nil, err
	}
	object, _, err := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer().Decode(text, nil, nil)
	return object, err
}

func read[T runtime.Object](t *testing.T, path string) T {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	object, err := decode(text)
	require.NoError(t, err)
	_, err = decode(append(text, "  Replicas: 1\n"...))
	require.ErrorContains(t, err, "unknown field")
	return object.(T)
}

func assertHasATokenAndNoPrivileges(t *testing.T, c core.Container) {
	assert.Equal(t, "FAULTPROXY_TOKEN", c.Env[0].Name)
	assert.NotNil(t, c.Env[0].ValueFrom.SecretKeyRef)
	assert.True(t, *c.SecurityContext.RunAsNonRoot && !*c.SecurityContext.AllowPrivilegeEscalation)
	assert.Equal(t, &core.Capabilities{Drop: []core.Capability{"ALL"}}, c.SecurityContext.Capabilities)
}

func TestTheComponentAddsASidecarThatItsServiceFinds(t *testing.T) {
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), "example")
	require.NoError(t, err)
	objects := map[string]runtime.Object{}
	for _, resource := range built.Resources() {
		objects[resource.GetKind()], err = decode([]byte(resource.MustYaml()))
		require.NoError(t, err)
	}
	pod, service := objects["Deployment"].(*apps.Deployment).Spec.Template, objects["Service"].(*core.Service).Spec
	sidecar := pod.Spec.InitContainers[0]
	assert.Equal(t, core.ContainerRestartPolicyAlways, *sidecar.RestartPolicy)
	assertHasATokenAndNoPrivileges(t, sidecar)
	assert.Equal(t, objects["ConfigMap"].(*core.ConfigMap).Name, pod.Spec.Volumes[0].ConfigMap.Name)
	assert.Equal(t, core.ClusterIPNone, service.ClusterIP)
	assert.Equal(t, sidecar.Ports[0].ContainerPort, service.Ports[0].Port)
	assert.Subset(t, pod.Labels, service.Selector)

	wrapped := read[*apps.Deployment](t, "entrypoint.yaml").Spec.Template
	assertHasATokenAndNoPrivileges(t, wrapped.Spec.Containers[0])
	assert.Subset(t, wrapped.Labels, service.Selector)
}

func TestTheJobHasAPodForEachShard(t *testing.T) {
	job := read[*batch.Job](t, "job.yaml").Spec
	assert.Equal(t, batch.IndexedCompletion, *job.CompletionMode)
	assert.Contains(t, job.Template.Spec.Containers[0].Args[0], fmt.Sprintf("--shard $i/%d ", *job.Completions))
}
