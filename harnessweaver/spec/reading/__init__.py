"""Reading the files of an app: profiles, manifests, prompts and schemas."""
