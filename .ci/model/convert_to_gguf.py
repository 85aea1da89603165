"""Download a SmolLM2 model and convert it to 8-bit GGUF. conda-forge's llama.cpp has no converter.

Usage: convert_to_gguf.py REPOSITORY OUTPUT_FILE
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  Registers bfloat16 with NumPy.
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

FILE_NAMES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
QUANTIZATION = gguf.GGMLQuantizationType.Q8_0


def add_hyperparameters(writer: gguf.GGUFWriter, config: dict) -> None:
    setters = {
        "num_hidden_layers": writer.add_block_count,
        "max_position_embeddings": writer.add_context_length,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
    }
    for key, set_value in setters.items():
        set_value(config[key])


def add_tokenizer(writer: gguf.GGUFWriter, directory: Path) -> None:
    vocabulary = gguf.BpeVocab(directory)
    tokenizer = json.loads((directory / "tokenizer.json").read_bytes())
    control_tokens = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = [text for text, _, _ in vocabulary.all_tokens()]
    writer.add_tokenizer_model(vocabulary.tokenizer_model)
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [
            gguf.TokenType.CONTROL if token in control_tokens else gguf.TokenType.NORMAL
            for token in tokens
        ]
    )
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(directory, load_merges=True).add_to_gguf(writer)


def interleave_rotary_rows(weight: np.ndarray, head_size: int) -> np.ndarray:
    """Reorder each head's rows: llama.cpp rotates adjacent rows, not rows half a head apart."""
    order = np.arange(len(weight)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
    return weight[order.ravel()]


def add_tensors(writer: gguf.GGUFWriter, directory: Path, config: dict) -> None:
    name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for source_name, source_weight in load_file(directory / "model.safetensors").items():
        name = name_map.get_name(source_name, try_suffixes=[".weight"])
        weight = source_weight.astype(np.float32)
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            weight = interleave_rotary_rows(weight, head_size)
        if weight.ndim == 2:
            writer.add_tensor(name, gguf.quantize(weight, QUANTIZATION), raw_dtype=QUANTIZATION)
        else:
            writer.add_tensor(name, weight)


def convert_model(repository: str, output_path: Path) -> None:
    (directory,) = {Path(hf_hub_download(repository, name)).parent for name in FILE_NAMES}
    config = json.loads((directory / "config.json").read_bytes())
    partial_path = output_path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial_path, "llama")
    add_hyperparameters(writer, config)
    add_tokenizer(writer, directory)
    add_tensors(writer, directory, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial_path.replace(output_path)


if __name__ == "__main__":
    convert_model(sys.argv[1], Path(sys.argv[2]))
