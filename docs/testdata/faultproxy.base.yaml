# What a fragment of a topology or a replay takes for granted.
services:
  tenant: {run: tenant, env: {PORT: "${tenant.port}"}}
links:
  edge: {upstream: "${tenant.url}"}
  cp: {upstream: "${tenant.url}"}
