# jsondrop moves the files that it reads, so give it a copy of the trail, never the trail itself:
# replicate AWSLogs/<account>/CloudTrail/ into the inbox. The files may stay gzipped.
feeds:
  cloudtrail:
    match: "**/CloudTrail/**" # leaves out CloudTrail-Digest/
    root: $.Records
    where: "@.readOnly != true"
    fields:
      event_id: {path: eventID, required: true}
      at: {path: eventTime, type: timestamp}
      account: {path: recipientAccountId, type: string}
      service: eventSource
      action: eventName
      actor: userIdentity.arn
      error: errorCode
      request: {path: requestParameters, type: string} # its members differ from action to action
    key: account
