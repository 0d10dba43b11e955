"""What the tests' webhooks are signed with."""

import base64

SECRET = "whsec_" + base64.b64encode(b"a test secret of thirty-two bytes").decode()
