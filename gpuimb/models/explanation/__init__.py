"""Why a model scores a row as it does, and which columns it depends on."""
