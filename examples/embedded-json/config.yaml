feeds:
  embedded-json:
    parse_json: [payload, payload.device] # the second is JSON text inside the first
    exclude: payload.session_token
    flatten: true
    clean_names: true
