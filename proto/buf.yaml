version: v2
lint:
  use:
    - STANDARD
  except:
    # The unary and the streaming call share their messages.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
