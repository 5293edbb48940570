package compat

import (
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
)

func values(text string) *apiextensionsv1.JSON { return &apiextensionsv1.JSON{Raw: []byte(text)} }

// requireReleasesPruneByOldInventories upgrades a release of each kind to values that render one object less, and deletes another release.
// Only the recorded inventories say that those objects were ever delivered.
func (u *upgrade) requireReleasesPruneByOldInventories() {
	outlet := &v1alpha1.ModuleRelease{ObjectMeta: named("outlet")}
	kiosk := &v1alpha1.Release{ObjectMeta: named("kiosk")}
	stores := &v1alpha1.BundleRelease{ObjectMeta: named("stores")}
	u.Hub.Update(outlet, func() { outlet.Spec.Values = values(`{"legacy": false, "color": "red", "image": "outlet:1"}`) })
	u.Hub.Update(kiosk, func() { kiosk.Spec.Values = values(`{"legacy": false, "color": "red"}`) })
	u.Hub.Update(stores, func() { stores.Spec.Modules[0].Values = values(`{"legacy": false, "color": "red"}`) })
	u.Hub.Delete(&v1alpha1.Release{ObjectMeta: named("declarations")})
	u.Hub.WaitForReady(outlet, kiosk, stores)

	for _, name := range []string{"outlet", "kiosk", "store"} {
		waitFor(u.Spoke, "configmap/"+name+"-legacy", "delete")
		upgraded, recorded := &corev1.ConfigMap{ObjectMeta: named(name)}, u.recorded["east"]["ConfigMap/shop/"+name]
		u.Spoke.Get(upgraded)
		require.Equal(u.t, "red", upgraded.Data["color"])
		require.Equal(u.t, recorded.GetUID(), upgraded.UID)
		require.Len(u.t, upgraded.ManagedFields, 1, "under a new field manager, the fields of the old one would stay for ever")
		require.Equal(u.t, recorded.GetManagedFields()[0].Manager, upgraded.ManagedFields[0].Manager)
	}
	waitFor(u.Spoke, "configmap/declared", "delete")
	waitFor(u.Hub, "releases.tideway.dev/declarations", "delete")
}

// requireBlueprintCarriesOn prunes by the recorded marker, rotates a Secret, and approves the upgrade that has been waiting.
func (u *upgrade) requireBlueprintCarriesOn() {
	platform := &v1alpha1.Blueprint{ObjectMeta: named("platform")}
	u.Hub.Update(platform, func() { delete(platform.Spec.ConfigMaps, "old-facts") })
	waitFor(u.Spoke, "configmap/old-facts", "delete")
	u.Hub.WaitForReady(platform)
	u.rotateDatabasePassword("third-password")

	// The approval is still the recorded one, since reconcileEverything has compared the statuses.
	addons := &v1alpha1.Blueprint{ObjectMeta: named("addons")}
	u.Hub.Update(addons, func() { addons.Spec.ApprovedUpgrade = addons.Status.Upgrade.Approval })
	waitFor(u.Spoke, "gitrepository/addons", "jsonpath={.spec.ref.tag}=v2")
}

// requireRolloutCarriesOn ends the soak. The second wave then has to take the commit by the recorded RolloutApproval,
// and may move the pin only if it knows that pin for its own.
func (u *upgrade) requireRolloutCarriesOn() {
	wavefront := &v1alpha1.Wavefront{ObjectMeta: metav1.ObjectMeta{Name: "apps"}}
	u.Hub.Update(wavefront, func() { wavefront.Spec.Waves[0].Soak = "" })
	waitForPin(u.Spoke, u.sources.Tip())
}
