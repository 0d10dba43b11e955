providers:
  mail:
    type: smtp
    host: 127.0.0.1
    port: ${DEMO_MAIL_PORT}
    tls: none
    sender: alerts@example.com
    username: demo
    password: ${DEMO_MAIL_PASSWORD}
  hooks: {type: webhook, secret: "${DEMO_HOOK_SECRET}"}
retry: {backoff_base: 2s}   # a minute by default
tenants:
  acme:
    people:
      ada: {email: ada@example.com}
    templates:
      disk-full: {subject: "Disk full on {{ data.host }}", body: "{{ data.percent }}% used"}
    rules:
      - name: disks
        match: {kind: "disk.*", min_severity: warning}
        notify:
          - {channel: email, person: ada, template: disk-full}
          - {channel: webhook, address: "http://127.0.0.1:${DEMO_HOOK_PORT}/hook", template: disk-full}
