# The configuration that compose.yaml mounts. Try it with:
#   docker compose exec tocsin tocsin publish --tenant acme --kind disk.full --id evt-1 --data '{"host": "db-1"}'
providers:
  mail: {type: smtp, host: mailpit, port: 1025, tls: none, sender: alerts@example.com}
tenants:
  acme:
    people:
      ada: {email: ada@example.com}
    rules:
      - name: everything
        notify:
          - {channel: email, person: ada}
