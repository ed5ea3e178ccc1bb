name: buildinfo-stale-image
guards: A redeploy reported success while the tenant still ran the old image.
fails_on: stale-image
cases:
  redeployed-tenant-runs-this-commit:
    steps:
      - http: POST ${cp-stub.url}/cp/admin/tenants/redeploy-fleet
        expect:
          status: 200
          json: {$.ok: true}
      - http: GET ${edge.url}/buildinfo
        expect:
          status: 200
          json:
            $.git_sha: "${env.GIT_SHA:-harness}"
