feeds:
  link-reach:
    fields:
      post: {path: id, type: string}
      user: user.handle
      followers: {path: user.followers, type: integer, default: 0}
    explode:
      path: entities.links
      keep_empty: false # a post without links gives no message
      fields:
        link: {path: url, required: true}
    key: link
